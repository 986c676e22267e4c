"""The log file: rotated, and with the secrets masked."""

import logging
from functools import cached_property

from assistant.runtime.runtime import Runtime

MAX_BYTES = 2 * 2**20
BACKUPS = 3


class _LogFile(logging.Handler):
    """Loads the real handler for the first record, since most runs log nothing."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self.runtime = runtime

    @cached_property
    def _file(self) -> logging.Handler:
        from logging.handlers import RotatingFileHandler

        path = self.runtime.home.log
        return RotatingFileHandler(
            path, "a", MAX_BYTES, BACKUPS, "utf-8", delay=True, errors="replace"
        )

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.runtime.secrets.mask(self.format(record))
            self._file.handle(logging.makeLogRecord({"msg": text}))
        except Exception:
            self.handleError(record)


def start_logging(runtime: Runtime) -> None:
    line = "%(asctime)s %(levelname)s %(name)s: %(message)s"
    logging.basicConfig(
        handlers=[_LogFile(runtime)], format=line, level=logging.WARNING, force=True
    )
    logging.captureWarnings(True)
