"""Reading whatsmeow's messages, as the bridge gives them: its protobuf types in JSON."""

from mimetypes import guess_extension

from assistant.core.messages import Json
from gateways import describe
from gateways.adapter import Attachment, Incoming
from gateways.linked.adapter import is_yabbys

_FILES = ("imageMessage", "documentMessage", "audioMessage", "videoMessage", "ptvMessage")
_WRAPPERS = ("associatedChildMessage", "spoilerMessage", "pollCreationMessageV4")
# What comes with a message, or changes an earlier one, and is no message to answer.
_NOT_WRITTEN = {
    "albumMessage",
    "botInvokeMessage",
    "call",
    "callLogMesssage",  # so spelt by WhatsApp
    "editedMessage",
    "encCommentMessage",
    "encEventResponseMessage",
    "encReactionMessage",
    "fastRatchetKeySenderKeyDistributionMessage",
    "groupRootKeyShare",
    "groupStatusMentionMessage",
    "groupStatusMessage",
    "groupStatusMessageV2",
    "keepInChatMessage",
    "limitSharingMessage",
    "messageContextInfo",
    "messageHistoryBundle",
    "messageHistoryNotice",
    "pinInChatMessage",
    "placeholderMessage",
    "pollAddOptionMessage",
    "pollUpdateMessage",
    "protocolMessage",
    "reactionMessage",
    "rootSecretDistributeMessage",
    "secretEncryptedMessage",
    "senderKeyDistributionMessage",
    "statusMentionMessage",
    "statusNotificationMessage",
    "stickerSyncRmrMessage",
}


def read(event: Json, chat: str, user: str) -> Incoming | None:
    info = event["Info"]
    message = event.get("Message", {})
    kind, body = _content(message)
    if not kind or event.get("IsEdit") or info.get("Edit"):
        return None
    context = body.get("contextInfo", {})
    if context.get("pairedMediaType", "").endswith("_CHILD"):  # a photo again, in high quality
        return None
    association = message.get("messageContextInfo", {}).get("messageAssociation", {})
    in_album = association.get("associationType") == "MEDIA_ALBUM"
    incoming = Incoming(
        id=f"{user}:{info['ID']}",
        chat=chat,
        user=user,
        name=info.get("Pushname", ""),
        direct=chat == user,
        sent=_seconds(int(info["Timestamp"])),
        text=_words(body),
        forwarded=context.get("isForwarded", False),
        origin=context.get("forwardedNewsletterMessageInfo", {}).get("newsletterName", ""),
        shared=_shared(kind, body),
        quote=_words(_content(context.get("quotedMessage", {}))[1]),
        replies_to=context.get("stanzaID", ""),
        files=[_file(kind, body)] if kind in _FILES else [],
        album=association["parentMessageKey"]["ID"] if in_album else "",
    )
    if not (incoming.text or incoming.shared or incoming.files):
        incoming.unreadable = f"a message of the kind {kind.replace('Message', '')}"
    return incoming


def _seconds(timestamp: int) -> float:
    """Versions of neonize differ in the unit."""
    return timestamp / 1000 if timestamp > 10**11 else timestamp


def _content(message: Json) -> tuple[str, Json]:
    """A message's kind, which is the name of the one field that is set, and that field."""
    kind = next((kind for kind in message if kind not in _NOT_WRITTEN), "")
    if kind in (*_WRAPPERS, "documentWithCaptionMessage", "ephemeralMessage"):
        return _content(message[kind].get("message", {}))
    return kind, {"text": message[kind]} if kind == "conversation" else message.get(kind, {})


def _words(body: Json) -> str:
    """A voice note has no caption, so Yabby's own carry its mark in their label."""
    if is_yabbys(label := body.get("accessibilityLabel", "")):
        return str(label)
    return str(body.get("text") or body.get("caption") or "")


def _file(kind: str, body: Json) -> Attachment:
    mimetype = body.get("mimetype", "").partition(";")[0]
    suffix = ".ogg" if mimetype == "audio/ogg" else guess_extension(mimetype) or ""
    source = {key: value for key, value in body.items() if key not in ("contextInfo", "caption")}
    return Attachment(
        body.get("fileName") or kind.removesuffix("Message") + suffix,
        {"videoMessage" if kind == "ptvMessage" else kind: source},
        int(body.get("fileLength", 0)),
        voice=body.get("PTT", False),
    )


def _shared(kind: str, body: Json) -> str:
    if kind in ("locationMessage", "liveLocationMessage"):
        at = body.get("degreesLatitude"), body.get("degreesLongitude")
        return describe.place(*at, body.get("name"), body.get("address"))
    if kind in ("contactMessage", "contactsArrayMessage"):
        return "\n".join(_contact(contact) for contact in body.get("contacts", [body]))
    if kind.startswith("pollCreationMessage"):
        options = ((option.get("optionName", ""), None) for option in body.get("options", []))
        return describe.poll(body.get("name", ""), options)
    return ""


def _contact(contact: Json) -> str:
    """Of its vCard, the organisation, numbers and mail addresses."""
    fields = (line.partition(":") for line in contact.get("vcard", "").splitlines())
    wanted = ("ORG", "TEL", "EMAIL")
    details = [value for name, _, value in fields if name.partition(";")[0].endswith(wanted)]
    return describe.contact(contact.get("displayName"), *details)
