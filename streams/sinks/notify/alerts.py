"""Events gathered into what a person is told about: one fire, however many rooms it has reached, or like faults."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace

from schemas.events import Fault, IncidentEvent
from streams.bounded import remember
from streams.closings import Closings
from streams.sinks.filters import is_muted, is_unwatched_room

TOGETHER_S = 60  # a site's faults of one kind that follow each other so closely most likely have one cause
REMEMBERED_IDS = 50_000


@dataclass
class Member:
    """One incident of a fire, or one fault."""

    latest: IncidentEvent | Fault
    call: int = -1  # the position of the last event that called for attention
    called_s: float = 0
    waiting_since_s: float | None = None  # for an acknowledgement; an alarm does not count its time as a warning
    first_alarm: int | None = None  # a position

    @property
    def is_open(self) -> bool:
        return self.latest.change not in ("closed", "cleared")

    @property
    def is_alarm(self) -> bool:
        """A fault is escalated as an alarm is."""
        return isinstance(self.latest, Fault) or self.latest.level == "alarm"


@dataclass(eq=False)
class Alert:
    """A fire, or faults that came together. Events are numbered, so that a message can record which it covered."""

    name: str  # the id of its first incident or fault
    origin: str  # the fire's `origin_incident`, or the faults' site and kind
    members: dict[str, Member] = field(default_factory=dict)  # in the order in which they began
    positions: dict[str, int] = field(default_factory=dict)  # by event id
    acknowledgement: IncidentEvent | None = None  # the latest
    changed_s: float = 0

    @property
    def open_members(self) -> list[Member]:
        return [member for member in self.members.values() if member.is_open]

    @property
    def is_of_rooms(self) -> bool:
        """A site's unwatched rooms are one alert for as long as any is left."""
        return is_unwatched_room(next(iter(self.members.values())).latest)

    @property
    def lead(self) -> IncidentEvent | Fault:
        """What a message is about and links to: the first alarm that waits for an answer, or the nearest to that."""
        members = list(self.members.values())[:: -1 if self.is_of_rooms else 1]  # there, the newest is the news
        return max(members, key=lambda it: (it.is_open, it.is_alarm, it.waiting_since_s is not None)).latest

    def has_ended(self, now_s: float) -> bool:
        """A room's fault may have cleared only to give way to another, and the room is then no better watched."""
        is_open = any(member.is_open for member in self.members.values())
        return not is_open and not (self.is_of_rooms and now_s - self.changed_s < TOGETHER_S)

    def take(self, name: str, event: IncidentEvent | Fault, time_s: float) -> None:
        if event.id in self.positions:
            return
        position = self.positions[event.id] = len(self.positions)
        member = self.members.setdefault(name, Member(event))
        was_alarm, was_waiting = member.is_alarm, member.waiting_since_s is not None
        member.latest, self.changed_s = event, time_s
        is_waiting = member.is_open and (isinstance(event, Fault) or not event.acknowledged)
        starts_waiting = is_waiting and (not was_waiting or member.is_alarm != was_alarm)
        if member.call < 0 or starts_waiting or event.change == "escalated":
            member.call, member.called_s = position, time_s
        if starts_waiting or not is_waiting:
            member.waiting_since_s = time_s if is_waiting else None
        if member.is_alarm and member.first_alarm is None:
            member.first_alarm = position
        if isinstance(event, IncidentEvent) and event.change == "acknowledged":
            self.acknowledgement = event


class Alerts:
    """Every fire and fault that may page someone. Taking an event twice changes nothing."""

    def __init__(self) -> None:
        self.by_name: dict[str, Alert] = {}
        self._by_member: dict[str, Alert] = {}
        self._by_origin: dict[str, Alert] = {}
        self._closings = Closings()
        self._passed_over: OrderedDict[str, None] = OrderedDict()  # a repeat of one must not undo a later real alarm

    def take(self, event: IncidentEvent | Fault, time_s: float) -> None:
        """`time_s` is when the event was published: its own time may be that of an old reading."""
        if not self._closings.admit(event) or event.id in self._passed_over:
            return
        name = event.fault if isinstance(event, Fault) else event.incident
        if name not in self._by_member:
            if not _pages(event):
                remember(self._passed_over, event.id, None, REMEMBERED_IDS)
                return
            alert = self._by_origin.get(origin := _origin(event))
            is_timed = isinstance(event, Fault) and not is_unwatched_room(event)
            is_apart = alert and is_timed and time_s - alert.changed_s > TOGETHER_S
            if alert and isinstance(event, Fault) and (same := _already_told(alert, event)):
                alert.members[name], is_apart = replace(same, latest=event), False
            if not alert or is_apart or alert.has_ended(time_s):
                alert = self.by_name[name] = self._by_origin[origin] = Alert(name, origin)
            self._by_member[name] = alert
        self._by_member[name].take(name, event, time_s)

    def forget(self, alert: Alert) -> None:
        del self.by_name[alert.name]
        for name in alert.members:
            del self._by_member[name]
        if self._by_origin.get(alert.origin) is alert:
            del self._by_origin[alert.origin]


def unwatched_rooms(event: IncidentEvent | Fault) -> list[str]:
    return (event.unwatched_rooms or event.rooms) if isinstance(event, Fault) else []


def _origin(event: IncidentEvent | Fault) -> str:
    if isinstance(event, IncidentEvent):
        return event.origin_incident or event.incident
    return f"{event.site} {'unwatched-room' if is_unwatched_room(event) else event.kind}"


def _already_told(alert: Alert, fault: Fault) -> Member | None:
    """A gateway's last will and the silence of its nodes are two faults, but one piece of news. So are a room's.

    Not so if other nodes are at fault, or one has left: the room may have been watched under a fault that still stood.
    """
    if fault.kind == "unwatched-room" and fault.nodes:
        return None
    if is_unwatched_room(fault):
        rooms = set(unwatched_rooms(fault))
        covering = (it for it in alert.members.values() if rooms.issubset(unwatched_rooms(it.latest)))
    elif fault.gateway:
        covering = (it for it in alert.members.values() if getattr(it.latest, "gateway", None) == fault.gateway)
    else:
        return None
    nodes = set(fault.nodes)
    return next((it for it in covering if it.is_open and nodes.issubset(it.latest.nodes)), None)


def _pages(event: IncidentEvent | Fault) -> bool:
    if isinstance(event, Fault):
        return event.change == "raised"
    return event.change != "closed" and not event.test and not is_muted(event)
