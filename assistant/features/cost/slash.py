"""/cost."""

from assistant.core.charts import monospaced
from assistant.core.events import MessageReceived
from assistant.features.cost.methods import report
from assistant.features.cost.report_text import spending
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("cost")
def cost(session: Session, text: str, message: MessageReceived) -> str:
    """Show what was spent this week, and on what."""
    return monospaced(spending(report(session.runtime, days=7, limit=3)).splitlines())
