"""Telegram's settings and set-up guide."""

from gateways.service import ChatService, ChatSettings


class TelegramSettings(ChatSettings):
    base_url: str = "https://api.telegram.org"  # or a Bot API server of your own


SERVICE = ChatService(
    adapter="gateways.telegram.adapter:Telegram",
    settings=TelegramSettings,
    steps=["Open https://t.me/BotFather and send /newbot.", "Choose a name, and copy the token."],
    extra="telegram",
    pairing_link="https://t.me/{bot}?start={code}",
)
