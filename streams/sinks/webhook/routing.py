"""Which events a receiver gets. Plain state that follows from the topics, so reading them again rebuilds it."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from datetime import datetime

from schemas.config.outputs import Webhook
from schemas.events import Fault, IncidentEvent
from streams.bounded import remember
from streams.closings import Closings
from streams.sinks.delivery import Priority
from streams.sinks.filters import Sendable, covers, is_muted, is_not_watching, is_of_kinds

REMEMBERED_IDS = 50_000
MOST_REFERENCES = 20


@dataclass(frozen=True)
class Message:
    event: Sendable
    subject: str  # the messages of one subject keep their order
    priority: Priority
    earlier: tuple[tuple[str, datetime], ...]  # id and time of the first and the latest ones before it
    last: bool  # it ends its incident or fault


class Router:
    """Applies one receiver's filters, and drops repeats."""

    def __init__(self, settings: Webhook) -> None:
        self._settings = settings
        self._seen: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._sent: dict[str, tuple[tuple[str, datetime], ...]] = {}  # of each open incident and fault
        self._closings = Closings()
        self._missed: dict[str, list[Message]] = {}  # by subject

    def recall(self, event: Sendable, was_sent: bool) -> None:
        """Go over a past event. If it was never sent, as before a first start, what is still open is kept."""
        message = self.route(event)
        if (subject := _subject(event)[0]) not in self._sent:
            self._missed.pop(subject, None)
        elif message and not was_sent:
            # A receiver may page only on a call for attention, so an unanswered one goes before the present state.
            follows = isinstance(event, IncidentEvent) and not event.acknowledged and event.change != "escalated"
            call = self._missed.get(subject, [])[:1] if follows else []
            if not call or (isinstance(call[0].event, IncidentEvent) and call[0].event.acknowledged):
                call, message = [], replace(message, earlier=(), priority=_priority(event, is_first=True))
            self._missed[subject] = [*call, message]

    def take_missed(self, subject: str | None = None) -> list[Message]:
        """Of one incident or fault, or of all."""
        missed = {each: self._missed.pop(each, []) for each in ([subject] if subject else list(self._missed))}
        return [message for each, messages in missed.items() if each in self._sent for message in messages]

    def route(self, event: Sendable) -> Message | None:
        """Nothing for a repeat or an unwanted event. Once an incident has passed, only `changes` filters its rest."""
        subject, last = _subject(event)
        is_first = subject not in self._sent
        if not self._closings.admit(event) or (subject, event.id) in self._seen:
            return None
        is_unwanted = is_first and not self._wants(event)
        if not is_unwanted or isinstance(event, IncidentEvent):  # its repeat would pass once a later event has
            remember(self._seen, (subject, event.id), None, REMEMBERED_IDS)
        if is_unwanted:
            return None
        earlier = self._sent.pop(subject, ())
        is_wanted = self._wants_change(event, is_first)
        if not last:
            latest = (*earlier[:1], *earlier[1:][2 - MOST_REFERENCES :], (event.id, event.time))
            self._sent[subject] = latest if is_wanted else earlier
        return Message(event, subject, _priority(event, is_first), earlier, last) if is_wanted else None

    def _wants(self, event: Sendable) -> bool:
        wanted = self._settings
        if is_not_watching(event):
            return True
        if event.__struct_config__.tag not in wanted.events or not covers(wanted, event):
            return False
        match event:
            case IncidentEvent(test=True) if not wanted.tests:
                return False
            case IncidentEvent(floor=False):
                return (
                    wanted.level in ("warning", event.level)
                    and (wanted.maintenance or not is_muted(event))
                    and (wanted.late or not event.late)
                )
            case Fault():  # under maintenance too: it may outlast that, and is raised only once
                return not wanted.fault_kinds or is_of_kinds(event, wanted.fault_kinds)
        return True

    def _wants_change(self, event: Sendable, is_first: bool) -> bool:
        changes = self._settings.changes
        if not changes or not isinstance(event, IncidentEvent) or event.change in changes:
            return True
        # Who asks for new incidents must not miss a fire because it began as a warning, or under maintenance.
        return "raised" in changes and (event.change == "escalated" or (is_first and event.change != "closed"))


def _priority(event: Sendable, is_first: bool) -> Priority:
    if not isinstance(event, IncidentEvent):
        return Priority.ALARM if is_not_watching(event) else Priority.OTHER
    if event.level == "alarm" and not event.test and (is_first or event.change == "escalated"):
        return Priority.ALARM
    return Priority.ROUTINE if event.change in ("updated", "reminded") and not is_first else Priority.NEWS


def _subject(event: Sendable) -> tuple[str, bool]:
    match event:
        case IncidentEvent():
            return f"incident {event.site} {event.incident}", event.change == "closed"
        case Fault():
            return f"fault {event.site} {event.fault}", event.change == "cleared"
    return f"{type(event).__name__} {event.site}", True
