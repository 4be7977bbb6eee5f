"""Logs on standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from schemas.config.outputs import Monitoring
from schemas.names import printable

OUR_PACKAGES = ("emberwatch", "streams", "models", "schemas")
REPEAT_AFTER_S = 30
# Every first start meets these for a moment. The client tries again, and our own lines tell if it lasts.
_PASSING = ("NotLeaderForPartitionError", "GroupCoordinatorNotAvailableError")


def configure_logs(settings: Monitoring) -> None:
    """Libraries only get to warn: below that they are noisy, and may print what they send, credentials included."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    handler.addFilter(_NoEcho())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


class _NoEcho(logging.Filter):
    """While a broker is away, its client says the same few things 60 times a second."""

    def __init__(self) -> None:
        self._period = 0.0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        if record.name.startswith("aiokafka.consumer") and any(name in record.getMessage() for name in _PASSING):
            return False
        if (period := record.created // REPEAT_AFTER_S) != self._period:
            self._period, self._said = period, set()
        new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return new


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{_time(record)} {record.levelname.lower()} {record.name}: {printable(record.message)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)
