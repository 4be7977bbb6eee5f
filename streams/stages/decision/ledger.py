"""What is stored of a site's incidents, maintenance and walk tests."""

import math

import msgspec

from schemas.events import Change, IncidentEvent, Level, event_id, instant
from schemas.walk_tests import WalkTest

ROOMS_REMEMBERED = 20_000
_IN_FLIGHT_S = 3600.0  # a ledger of 0.1.0 kept no stamps: any older than this may have been used


class Incident(msgspec.Struct):
    """An open incident. Its times are those of arrival, and an infinite one never comes."""

    latest: IncidentEvent  # its present state, under the id of its last event
    nodes: dict[str, None] = {}  # all that have seen it, in order
    burning: dict[str, Level] = {}  # those that are not yet calm
    lost: set[str] = set()  # and of those, the silent ones
    limits: int = 0  # the fixed limits reached since its last onset, as bits
    rearmed: bool = False  # no live alarm is going on, so the next is a new onset
    news: str = ""  # what waits for the next refresh
    worse: list[str] = []  # what waits for the next call for attention
    changes: dict[Change, int] = {}  # how many events of each kind it has had
    reminders: int = 0
    told_s: float = -math.inf  # its last event
    called_s: float = -math.inf  # its last call for attention, reminders aside
    grew_s: float = -math.inf  # when it last began or got worse
    worse_told_s: float = -math.inf  # when the last of `worse` was published
    origin_s: float = math.inf  # when the fire that it is part of first alarmed
    remind_s: float = math.inf
    escalate_s: float = math.inf
    refresh_s: float = math.inf
    settle_s: float = math.inf  # old readings cannot show that it is calm, so their incident ends by the clock

    def __post_init__(self) -> None:
        event = self.latest
        if event.origin_incident is None:  # stored before these were kept
            self.nodes = dict.fromkeys(event.nodes)
            _be_own_origin(event)


class Trial(msgspec.Struct):
    """A node that has been set off in a walk test, and has not reset yet."""

    room: str
    began_s: float
    check_s: float
    alarm_s: float = math.inf
    clear_checks: int = 0
    rises: list[float] = []  # by signal, the highest as each last grew
    grew_s: float = -math.inf  # the last check at which any had
    joint_checks: int = 0  # those at which it had grown in two signs of fire, or together with a node nearby
    is_mixed: bool = False  # it has shown two signs at once


class RunningTest(msgspec.Struct):
    record: WalkTest
    trials: dict[str, Trial] = {}  # by node
    set_off: dict[str, int] = {}  # how often, by node
    new_nodes: int = 0  # that have joined the record since the start
    mixes: bool | None = None  # whether its tester gives two signs at once, as the first node to reset has shown


class Ledger(msgspec.Struct):
    """A site's open and recently closed incidents, its maintenance and walk tests, and what keeps ids apart."""

    open: dict[str, Incident] = {}  # by room
    unjudged: dict[str, IncidentEvent] = {}  # closed with no person's verdict, so they can still get one
    judged: dict[str, IncidentEvent] = {}  # closed with one, which can be corrected
    maintenance_s: dict[str, float] = {}  # until when, by room
    walk_tests: dict[str, RunningTest] = {}
    closed_in_alarm: dict[str, None] = {}  # nodes that have not been calm since, so what they show is no test
    raised_s: dict[str, float] = {}  # by room, the latest stamp that an incident's id was made from
    forgotten_s: float | None = None  # the same for all other rooms; unknown in a ledger stored before these were kept
    repeats: int = 0
    notices: int = 0

    def __post_init__(self) -> None:
        for event in self.unjudged.values():
            if event.origin_incident is None:
                _be_own_origin(event)

    def incident_id(self, site: str, room: str, node: str, time_s: float, arrival_s: float) -> str:
        """Made from the reading's stamp, and from more where the stamp may have been used before."""
        if self.forgotten_s is None:
            self.forgotten_s = arrival_s - _IN_FLIGHT_S
        used_s, time = self.raised_s.pop(room, self.forgotten_s), instant(time_s)
        self.raised_s[room] = max(used_s, time.timestamp())
        if len(self.raised_s) > ROOMS_REMEMBERED:
            self.forgotten_s = max(self.forgotten_s, self.raised_s.pop(next(iter(self.raised_s))))
        if time.timestamp() > used_s:
            return event_id(site, room, node, time)
        self.repeats += 1
        return event_id(site, room, node, time, instant(arrival_s), self.repeats)

    def notice_id(self, *parts: object) -> str:
        self.notices += 1
        return event_id(*parts, self.notices)


def _be_own_origin(event: IncidentEvent) -> None:
    event.origin_room, event.origin_incident, event.node_count = event.room, event.incident, len(event.nodes)


def new_ledger() -> Ledger:
    return Ledger(forgotten_s=-math.inf)
