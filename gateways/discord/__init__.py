"""Discord's settings and set-up guide."""

from gateways.service import ChatService, ChatSettings


class DiscordSettings(ChatSettings):
    base_url: str = "https://discord.com/api/v10"  # or a proxy for it


SERVICE = ChatService(
    adapter="gateways.discord.adapter:Discord",
    settings=DiscordSettings,
    steps=[
        "Make an application at https://discord.com/developers/applications.",
        "Under Bot, reset the token and copy it. To talk in channels without pinging the bot, "
        "switch on Message Content Intent.",
        "Under OAuth2, make a link with the scope `bot`, and add it to a server of yours: "
        "only then can you write to it.",
    ],
    extra="discord",
)
