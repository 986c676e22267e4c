"""Signal's set-up guide."""

from gateways.linked.settings import LinkedSettings
from gateways.service import ChatService

SERVICE = ChatService(
    adapter="gateways.signal.adapter:Signal",
    settings=LinkedSettings,
    steps=[
        "Yabby joins your own account as a linked device, through the program signal-cli. "
        "It answers in Note to Self, and in no other chat unless you list it.",
        "On your phone, open Signal's settings, then Linked devices, and add a device.",
    ],
    questions=(),
    needs_token=False,
    extra="signal",
    is_linked=True,
)
