"""The log file: rotated, and with the secrets masked."""

import logging
from logging.handlers import RotatingFileHandler

from assistant.runtime.runtime import Runtime

MAX_BYTES = 2 * 2**20
BACKUPS = 3


def start_logging(runtime: Runtime) -> None:
    class Masked(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return runtime.secrets.mask(super().format(record))

    file = RotatingFileHandler(
        runtime.home.log, "a", MAX_BYTES, BACKUPS, "utf-8", delay=True, errors="replace"
    )
    file.setFormatter(Masked("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[file], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
