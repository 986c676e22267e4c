"""WhatsApp's set-up guide."""

from gateways.linked.settings import LinkedSettings
from gateways.service import ChatService

SERVICE = ChatService(
    adapter="gateways.whatsapp.adapter:WhatsApp",
    settings=LinkedSettings,
    steps=[
        "WhatsApp does not sanction clients such as this one. Using it breaks WhatsApp's terms, "
        "and WhatsApp may ban your number. Scan the code only if you accept that risk.",
        "Yabby joins your own account as a linked device. It answers in your chat with yourself, "
        "and in no other chat unless you list it.",
        "On your phone, open WhatsApp's Linked devices, and choose Link a device.",
    ],
    questions=(),
    needs_token=False,
    extra="whatsapp",
    is_linked=True,
)
