"""Logs on standard error, as text or as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from schemas.config.outputs import Monitoring

OUR_PACKAGES = ("emberwatch", "streams", "models", "schemas")


def configure_logs(settings: Monitoring) -> None:
    """Libraries only get to warn: below that they are noisy, and may print what they send, credentials included."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # A name from a sensor must not start a line of its own or steer the terminal.
        message = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in record.message)
        return f"{_time(record)} {record.levelname.lower()} {record.name}: {message}"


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
