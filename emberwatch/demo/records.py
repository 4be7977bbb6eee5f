"""What the demo's reports are made from where there is no broker."""

from collections import deque

from emberwatch.reports.records import Recorded
from schemas.events import Event, Reject
from schemas.frames import Beliefs
from schemas.traces import AFTER_S, BEFORE_S, Trace, merged, traces_in
from streams.archive import Published

FRAMES_KEPT = 1000


class MemoryRecords:
    """Every event, and the last frames of beliefs."""

    def __init__(self) -> None:
        self._events: list[tuple[float, Recorded]] = []
        self._beliefs: deque[Beliefs] = deque(maxlen=FRAMES_KEPT)

    def take(self, events: list[Event], beliefs: Beliefs) -> None:
        self._events += [(beliefs.watermark_s, event) for event in events if not isinstance(event, Reject)]
        self._beliefs.append(beliefs)

    def now_s(self) -> float:
        return self._beliefs[-1].watermark_s if self._beliefs else 0.0

    async def events(self, incident: str | None = None) -> list[tuple[float, Recorded]]:
        return list(self._events)

    async def rooms_of_nodes(self) -> dict[str, dict[str, str]]:
        return {it.site: dict(zip(it.nodes, it.rooms, strict=True)) for it in list(self._beliefs)[-1:]}

    async def traces(self, events: list[Published]) -> list[Trace]:
        rooms, start_s, end_s = {event.room for _, event in events}, events[0][0] - BEFORE_S, events[-1][0] + AFTER_S
        frames = [beliefs for beliefs in list(self._beliefs) if start_s <= beliefs.watermark_s <= end_s]
        return list(merged(trace for beliefs in frames for trace in traces_in(beliefs, rooms)))
