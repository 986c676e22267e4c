"""Cross-signing the bot's device, which matrix-nio does not do.

Element is moving to share keys only with devices that their owner has signed (MSC4153).
"""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import nio
from nio.crypto import OlmAccount

from assistant.core.messages import Json
from assistant.files import write_atomically
from gateways.adapter import Refused

Post = Callable[[str, Json], Awaitable[Json]]


async def sign_device(client: Any, post: Post, folder: Path) -> None:
    """Safe to repeat. Raises Refused rather than replace an identity that another client made."""
    user, device = client.user_id, client.device_id
    known = await post("keys/query", {"device_keys": {user: [device]}})
    keys = known.get("device_keys", {}).get(user, {}).get(device)
    own = {f"{kind}:{device}": key for kind, key in client.olm.account.identity_keys.items()}
    if not keys or keys["keys"] != own:
        raise Refused("the homeserver lists other keys for it")
    published = known.get("self_signing_keys", {}).get(user, {}).get("keys", {})
    if published.keys() & keys["signatures"][user].keys():
        return
    master, signer = (_key(folder / f"{name}.key") for name in ("master", "self_signing"))
    if _id(signer) not in published:
        if user in known.get("master_keys", {}):
            raise Refused("another client holds the account's cross-signing keys")
        identity = {
            "master_key": _public(master, user, "master"),
            "self_signing_key": _signed(_public(signer, user, "self_signing"), user, master),
        }
        await post("keys/device_signing/upload", identity)  # the first needs no password
    answer = await post("keys/signatures/upload", {user: {device: _signed(keys, user, signer)}})
    if answer.get("failures"):
        raise Refused(f"the homeserver rejects the signature: {json.dumps(answer['failures'])}")


def _key(file: Path) -> Any:
    """An Olm account is the library's only holder of a key that can sign."""
    if not file.exists():
        write_atomically(file, OlmAccount().pickle(), 0o600)
    return OlmAccount.from_pickle(file.read_bytes())


def _id(key: Any) -> str:
    return f"ed25519:{key.identity_keys['ed25519']}"


def _public(key: Any, user: str, usage: str) -> Json:
    return {"user_id": user, "usage": [usage], "keys": {_id(key): key.identity_keys["ed25519"]}}


def _signed(content: Json, user: str, key: Any) -> Json:
    content = {k: v for k, v in content.items() if k not in ("signatures", "unsigned")}
    signature = key.sign(nio.Api.to_canonical_json(content))
    return content | {"signatures": {user: {_id(key): signature}}}
