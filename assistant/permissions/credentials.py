"""Recognising keys, tokens and password stores: by their place, their name or their content."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from assistant.core.patterns import lazy_pattern
from assistant.files import stamp

SAMPLE_BYTES = 8192

# Where programs keep them, below the owner's home folder.
USUAL_PLACES = (
    # Keys and password stores
    *(".ssh", ".gnupg", ".pki", ".password-store", ".local/share/keyrings", ".config/op"),
    *(".local/share/kwalletd", ".local/share/gopass", ".config/sops", ".config/age"),
    *(".config/Bitwarden", ".config/Bitwarden CLI", ".config/1Password", "Library/Keychains"),
    # Clouds and clusters
    *(".aws", ".azure", ".kube", ".docker", ".oci", ".config/gcloud", ".config/doctl", ".fly"),
    *(".config/rclone", ".config/hcloud", ".terraform.d", ".terraformrc", ".cloudflared"),
    # Code hosts and package registries
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/hub"),
    *(".config/glab-cli", ".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".gem/credentials", ".m2/settings.xml", ".gradle/gradle.properties"),
    *(".config/containers/auth.json", ".cache/huggingface/token"),
    # Other assistants
    *(".claude.json", ".codex/auth.json", ".config/github-copilot", ".openclaw/credentials"),
    ".openclaw/openclaw.json",
    # Browsers, mail and chat programs
    *(".mozilla", ".thunderbird", ".librewolf", ".config/mozilla", ".config/google-chrome"),
    *(".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi"),
    *(".config/opera", ".config/Signal", ".config/Slack", ".config/discord", ".var/app"),
    *("snap/firefox", "snap/chromium", "snap/thunderbird", "Library/Cookies", "Library/Safari"),
    *(
        f"Library/Application Support/{name}"
        for name in (
            *("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc"),
            *("Vivaldi", "1Password", "Bitwarden", "Signal", "Slack"),
        )
    ),
    # Passwords that were typed into a command
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".psql_history"),
    ".mysql_history",
)
# These hold credentials wherever they are, as in a copy of an old home folder.
FOLDER_NAMES = {".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store", ".mozilla"}
_FILE_NAME = lazy_pattern(
    r"id_(rsa|dsa|ecdsa|ed25519)([\w-]*|.*\.(bak|old))"
    r"|.+\.(kdbx?|p12|pfx|ppk|jks|keystore|keychain(-db)?|1pux|1pif|psafe3|tfstate(\.backup)?)"
    r"|[._]netrc|\.(git-credentials|pgpass|my\.cnf|pypirc|s3cfg|boto|vault-token|htpasswd)"
    r"|\.(msmtprc|mbsyncrc|fetchmailrc|authinfo)|kubeconfig|rclone\.conf|master\.key|wallet\.dat"
    r"|\.?credentials\.(json|toml|ya?ml|csv)|\.?secrets\.(json|toml|ya?ml)|client_secret.*\.json"
    r"|logins\.json|key[34]\.db|cookies\.sqlite|(?-i:Login Data|Cookies)",
    re.IGNORECASE,
)
# With such a name, the content decides: a .pem may be a public certificate, a .key a presentation.
_DOUBTFUL_NAME = lazy_pattern(
    r"key|secret|cred|token|auth|account|admin|deploy|priv|rsa|^id_|passw|bitwarden"
    r"|\.(pem|p8|asc|ovpn)$|^\.(npmrc|yarnrc)",
    re.IGNORECASE,
)
_CONTENT = lazy_pattern(
    rb"^-----BEGIN [A-Z ]*PRIVATE KEY|^AGE-SECRET-KEY-|^aws_secret_access_key *="
    rb'|\A\s*\{(?s:.*)"(private_key|refresh_token|access_token|client_secret)": *"[^"]{8}'
    rb"|^(//\S+:)?_(auth|authToken|password) *= *[^$\s]|^ *npmAuthToken:"
    rb'|\A(?i:[\w", ]*\b(login_)?username"?,"?(login_)?password\b)',  # a password manager's export
    re.MULTILINE,
)
KEY_MASK = "[secret PRIVATE_KEY]"
_KEY_BLOCK = lazy_pattern(
    r"(?P<head>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=\s|\\[rn]))"
    r"(?P<body>(?:(?!-----(?:BEGIN|END) ).){0,30000})(?P<end>-----END )?",
    re.DOTALL,
)
# Each may follow a file's name or a line's number, and in JSON its end is spelt \n.
_BASE64 = r"(?:(?<=\\n)|(?<![\\A-Za-z0-9+/=]))[A-Za-z0-9+/=]"
_LONG_LINE = lazy_pattern(_BASE64 + r"{40,}+(?=\s|\\[rn]|\Z)")
_ANY_LINE = lazy_pattern(_BASE64 + r"++(?=[ \t]*+[\r\n]|\\[rn]| \Z)")


def without_keys(text: str) -> str:
    """With masks for the lines of each private key, whatever file it came from."""

    def masked(block: re.Match[str]) -> str:
        body = _LONG_LINE.sub(KEY_MASK, block["body"])
        if block["end"]:
            body = _ANY_LINE.sub(KEY_MASK, body)
        return block["head"] + body + (block["end"] or "")

    if "PRIVATE KEY" in text:
        text = _KEY_BLOCK.sub(masked, text)
    return re.sub(r"AGE-SECRET-KEY-1[A-Z0-9]{58}", KEY_MASK, text)


def usual_place_of(path: Path) -> Path | None:
    """The usual place that a path is or lies in, whatever its letter case."""
    spelt = f"{path}/".casefold()
    return next((place for prefix, place in _current() if spelt.startswith(prefix)), None)


def usual_places() -> list[Path]:
    """Where they really are, which may be in a folder of dotfiles that they link to."""
    return [place for _, place in _current()]


def _current() -> list[tuple[str, Path]]:
    """Each usual place, after the case-folded text with which the paths in it begin."""
    home = os.path.expanduser("~")
    stamps = tuple(stamp(f"{home}/{name}") for name in ("", ".config", ".ssh", ".aws"))
    return _resolved(home, stamps)


@lru_cache(maxsize=1)
def _resolved(home: str, stamps: object) -> list[tuple[str, Path]]:
    """`stamps` only renews the cache."""
    found = [os.path.join(home, name) for name in USUAL_PLACES]
    for name in FOLDER_NAMES:
        with suppress(OSError), os.scandir(os.path.join(home, name)) as entries:
            found += (entry.path for entry in entries if entry.is_symlink())
    places = (Path(os.path.realpath(path)) for path in found)
    return [(f"{place}/".casefold(), place) for place in places]


def may_be_one(name: str) -> bool:
    """Whether a file or folder of this name is worth a closer look."""
    return bool(name in FOLDER_NAMES or _FILE_NAME.fullmatch(name) or _DOUBTFUL_NAME.search(name))


def recognise(path: Path, any_name: bool = False) -> Path | None:
    """The credential that a path is or lies in. With `any_name`, the content is always checked."""
    for at, name in enumerate(path.parts):
        if name.lower() in FOLDER_NAMES:
            return Path(*path.parts[: at + 1])
    if _FILE_NAME.fullmatch(path.name):
        return None if os.path.isdir(path) else path
    if (any_name or _DOUBTFUL_NAME.search(path.name)) and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            if _CONTENT.search(file.read(SAMPLE_BYTES)):
                return path
    return None
