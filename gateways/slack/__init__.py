"""Slack's settings and set-up guide."""

import json

from gateways.service import ChatService, ChatSettings, SetupQuestion

_SCOPES = [
    "app_mentions:read",
    "chat:write",
    "files:read",
    "files:write",
    "im:write",
    "im:history",
    "channels:history",
    "groups:history",
]
_EVENTS = ["app_mention", "message.im", "message.channels", "message.groups"]
_APP_MANIFEST = {
    "display_information": {"name": "Yabby"},
    "features": {
        "bot_user": {"display_name": "Yabby", "always_online": True},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
    },
    "oauth_config": {"scopes": {"bot": _SCOPES}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "event_subscriptions": {"bot_events": _EVENTS},
    },
}


class SlackSettings(ChatSettings):
    app_token: str = ""  # the app-level token (xapp-...) that Socket Mode needs
    base_url: str = "https://slack.com/api"  # or a proxy for it


SERVICE = ChatService(
    adapter="gateways.slack.adapter:Slack",
    settings=SlackSettings,
    steps=[
        "At https://api.slack.com/apps, create an app from this manifest:\n"
        + json.dumps(_APP_MANIFEST),
        "Under Install App, install it, which gives the bot token.",
        "Under Basic Information, make an app-level token with the scope connections:write.",
    ],
    questions=[
        SetupQuestion("token", "Bot token (xoxb-...)"),
        SetupQuestion("app_token", "App-level token (xapp-...)"),
    ],
    extra="slack",
)
