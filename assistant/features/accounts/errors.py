"""When an account as a whole counts as failing."""

from assistant.core.errors import ToolError

TIMEOUT = 30  # seconds of silence from a server


class AccountError(ToolError):
    """The server cannot be reached or refuses us, whatever we ask."""
