"""/cost."""

from assistant.core.charts import monospaced
from assistant.core.events import MessageReceived
from assistant.features.cost.methods import CostMethods
from assistant.features.cost.report_text import report_lines
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("cost")
async def cost(session: Session, text: str, message: MessageReceived) -> str:
    """Show what was spent this week, and on what."""
    report = await session.runtime.service(CostMethods).report(days=7, limit=3)
    return monospaced(report_lines(report))
