"""Starting a workflow from a conversation."""

import re

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("workflow", "[NAME [KEY=VALUE ...]]")
async def workflow(session: Session, text: str, message: MessageReceived) -> str:
    """List the workflows, or start one."""
    from assistant.features.workflows import library, report, runs

    runtime = session.runtime
    profile = session.with_options(message.options).limits()
    if not text.strip():
        return library.markdown_list(runtime)
    name, *rest = text.split(maxsplit=1)
    inputs = _inputs("".join(rest), library.Loader(runtime).load(name).spec.graph.inputs)
    run = runtime.service(runs.WorkflowRuns).open(name, inputs, profile, report_to=session.name)
    await run.start(message.source, message.outside)
    if not runtime.is_daemon:  # this runtime ends with the command that hosts it
        await run.session.settled()
        result = runtime.service(report.RunSummaries).result(run.id)
        return result["text"] or f"Run {run.id} waits for you: see `yabby approvals`."
    return f"Started {run.name} as run {run.id}. Its questions and its result will come here."


def _inputs(text: str, keys: list[str]) -> dict[str, str]:
    """A value runs up to the next key, so it needs no quotes. A lone input needs no key."""
    names = "|".join(map(re.escape, keys)) or "(?!)"
    bare, *pairs = re.split(rf"(?:^|\s)({names})=", text)
    if bare.strip() and len(keys) == 1:
        return {keys[0]: text}
    if bare.strip():
        raise UsageError(f"Give its inputs as KEY=VALUE. They are: {', '.join(keys) or 'none'}.")
    values = (re.sub(r"""(?s)^(["'])(.*)\1$""", r"\2", value.strip()) for value in pairs[1::2])
    return dict(zip(pairs[::2], values, strict=True))
