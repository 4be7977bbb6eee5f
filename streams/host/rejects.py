"""Saying which input could not be used."""

import logging

from schemas.events import Reject, event_id, instant
from streams.host.messages import source_name
from streams.host.reader import Batch

log = logging.getLogger(__name__)

QUOTED_BYTES = 500


def reject(source: str, time_s: float, reason: str, message: bytes = b"") -> Reject:
    quoted = message[:QUOTED_BYTES].decode(errors="backslashreplace")
    return Reject(id=event_id(source, quoted), time=instant(time_s), reason=reason, source=source, message=quoted)


def expiry(batch: Batch, now_s: float) -> Reject:
    source = f"{source_name(*batch.place)}:{batch.next_offset - batch.expired}"
    reason = f"{batch.expired} messages expired in Kafka before they were read"
    log.error("%s, from %s on", reason, source)
    return reject(source, now_s, reason)
