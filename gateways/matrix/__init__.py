"""Matrix's settings and set-up guide."""

from gateways.service import ChatService, ChatSettings, Question


class MatrixSettings(ChatSettings):
    homeserver: str = ""  # such as https://matrix.org


SERVICE = ChatService(
    adapter="gateways.matrix.adapter:Matrix",
    settings=MatrixSettings,
    steps=["Register an account for the bot. Yabby logs in once, and does not keep the password."],
    questions=[
        Question("homeserver", "Homeserver (https://...)", secret=False, is_url=True),
        Question("user", "The bot's user name", secret=False),
        Question("password", "Its password"),
    ],
    extra="matrix",
)
