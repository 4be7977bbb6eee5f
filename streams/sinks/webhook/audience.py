"""Which events a receiver gets. Plain state that follows from the topics, so reading them again rebuilds it."""

from collections import OrderedDict
from dataclasses import dataclass
from datetime import datetime

from schemas.config.outputs import Webhook
from schemas.events import EVERY_SITE, Fault, IncidentEvent, Notice
from schemas.risk import RiskGrade

Sendable = IncidentEvent | Fault | Notice | RiskGrade
REMEMBERED_IDS = 50_000
MOST_REFERENCES = 20


@dataclass(frozen=True)
class Message:
    event: Sendable
    subject: str  # the messages of one subject keep their order
    earlier: tuple[tuple[str, datetime], ...]  # id and time of the first and the latest ones before it
    last: bool  # it ends its incident or fault


class Audience:
    def __init__(self, settings: Webhook) -> None:
        self._settings = settings
        self._seen: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._told: dict[str, tuple[tuple[str, datetime], ...]] = {}  # of each open incident and fault

    def admit(self, event: Sendable) -> Message | None:
        """Nothing for a repeat or an unwanted event. Who was told of an incident is told all the rest of it."""
        subject, last = _subject(event)
        if (subject, event.id) in self._seen or not (subject in self._told or self._wants(event)):
            return None
        self._seen[subject, event.id] = None
        if len(self._seen) > REMEMBERED_IDS:
            self._seen.popitem(last=False)
        earlier = self._told.pop(subject, ())
        if not last:
            self._told[subject] = (*earlier[:1], *earlier[1:][2 - MOST_REFERENCES :], (event.id, event.time))
        return Message(event, subject, earlier, last)

    def _wants(self, event: Sendable) -> bool:
        wanted = self._settings
        if wanted.sites and event.site not in (*wanted.sites, EVERY_SITE):
            return False
        match event:
            case IncidentEvent(floor=False):
                return (
                    wanted.level in ("warning", event.level)
                    and (wanted.maintenance or not event.maintenance)
                    and (wanted.late or not event.late)
                )
            case Fault():  # under maintenance too: it may outlast that, and is raised only once
                return not wanted.fault_kinds or event.kind in wanted.fault_kinds
        return True


def _subject(event: Sendable) -> tuple[str, bool]:
    match event:
        case IncidentEvent():
            return f"incident {event.site} {event.incident}", event.change == "closed"
        case Fault():
            return f"fault {event.site} {event.fault}", event.change == "cleared"
    return f"{type(event).__name__} {event.site}", True
