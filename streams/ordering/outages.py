"""The record of a time in which input was not read. No worker can write it until that time is over."""

import msgspec

from schemas.events import EVERY_SITE, Notice, event_id, instant
from streams.stages.wording import duration

LEAST_OUTAGE_S = 60.0  # a restart takes less


class Outages(msgspec.Struct):
    """Notices the gaps between moments at which the watermark kept up."""

    kept_up_s: float | None = None

    def keep_up(self, now_s: float) -> list[Notice]:
        since_s, self.kept_up_s = self.kept_up_s, now_s
        if since_s is None or now_s - since_s <= LEAST_OUTAGE_S:
            return []
        time, until = instant(since_s), instant(now_s)
        reason = f"Kafka or the workers had stopped, or were behind, for {duration(now_s - since_s)}"
        return [Notice(id=event_id(time, until), kind="outage", site=EVERY_SITE, time=time, until=until, reason=reason)]
