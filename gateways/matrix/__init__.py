"""Matrix's settings and set-up guide."""

from gateways.service import ChatService, ChatSettings, SetupQuestion


class MatrixSettings(ChatSettings):
    homeserver: str = ""  # such as https://matrix.org


SERVICE = ChatService(
    adapter="gateways.matrix.adapter:Matrix",
    settings=MatrixSettings,
    steps=["Register an account for the bot. Yabby logs in once, and does not keep the password."],
    questions=[
        SetupQuestion("homeserver", "Homeserver (https://...)", secret=False, is_url=True),
        SetupQuestion("user", "The bot's user name", secret=False),
        SetupQuestion("password", "Its password"),
    ],
    extra="matrix",
)
