"""Who wrote a message, and in which chat. This runs in the bridge.

WhatsApp names one person in two ways: by phone number, and by a LID that hides it. Yabby goes by
the number wherever it is known. A LID's digits are never taken for a number.
"""

from contextlib import suppress
from typing import Any

from neonize.exc import GetJIDFromStoreError
from neonize.utils.jid import JIDToNonAD, build_jid

_NUMBER = "s.whatsapp.net"
_LID = "lid"
_GROUP = "g.us"


def address_of(chat: str) -> Any:
    user, _, server = chat.removeprefix("+").partition("@")
    return build_jid(user, server or _NUMBER)


class Identities:
    def __init__(self, client: Any) -> None:
        self.client = client

    def origin(self, event: Any) -> dict[str, str] | None:
        """None if it is from no person's or group's chat, or is this device's own."""
        me = self.client.get_me()
        source = event.Info.MessageSource
        chat = source.Chat
        if chat.Server not in (_NUMBER, _LID, _GROUP):  # a status, broadcast, channel or bot
            return None
        if event.Info.Category == "peer":  # between the owner's devices
            return None
        sender = self._name(me, source.Sender, source.SenderAlt)
        account = f"+{me.JID.User}"
        if sender == account and source.Sender.Device == me.JID.Device:
            return None
        if chat.Server == _GROUP:
            return {"chat": f"{chat.User}@{_GROUP}", "sender": sender}
        if sender != account:
            is_theirs = (chat.User, chat.Server) == (source.Sender.User, source.Sender.Server)
            return {"chat": sender, "sender": sender} if is_theirs else None
        return {"chat": account, "sender": account} if self._is_to_self(me, event) else None

    def _is_to_self(self, me: Any, event: Any) -> bool:
        """whatsmeow also names the owner's own chat when a message has no recipient.

        What they ask of Meta AI arrives like that, under their number. So on an account that has
        a LID, a chat under the number counts only if the message itself says where it went.
        """
        own = {f"{jid.User}@{jid.Server}" for jid in (me.JID, me.LID) if jid.User}
        chat = event.Info.MessageSource.Chat
        if f"{chat.User}@{chat.Server}" not in own:
            return False
        if not hasattr(event, "Message"):  # it could not be decrypted
            return True
        extra = event.Message.messageContextInfo
        if extra.botMetadata.personaID or extra.botMessageSecret:
            return False
        stated = event.Info.DeviceSentMeta.DestinationJID
        if destination := stated or event.Raw.deviceSentMessage.destinationJID:
            return destination in own
        return bool(chat.Server == _LID or not me.LID.User)

    def _name(self, me: Any, jid: Any, other_form: Any) -> str:
        if jid.Server == _LID and jid.User == me.LID.User:
            return f"+{me.JID.User}"
        for form in (jid, other_form):
            if form.Server == _NUMBER and form.User:
                return f"+{form.User}"
        if jid.Server == _LID:
            with suppress(GetJIDFromStoreError):
                if number := self.client.get_pn_from_lid(JIDToNonAD(jid)).User:
                    return f"+{number}"
        return f"{jid.User}@{jid.Server}"
