"""Walk tests. What nodes show in the rooms under test counts as a test only while it looks like one."""

import heapq
import math
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from schemas.commands import EndWalkTest, StartWalkTest
from schemas.config.settings import Config
from schemas.events import Event, IncidentEvent, Notice, instant
from schemas.frames import CALM
from schemas.walk_tests import NodeResult, WalkTest
from streams.stages.decision import growth, spread
from streams.stages.decision.areas import RefusalError, area_name, local_time, rooms_in
from streams.stages.decision.changes import Detection
from streams.stages.decision.episodes import CLEARED_SHARE, share_left
from streams.stages.decision.incidents import Incidents
from streams.stages.decision.ledger import RunningTest, Trial
from streams.stages.decision.state import DecisionState
from streams.stages.wording import duration, sentence, some

LONGEST_ALARM_S, LONGEST_UNSETTLED_S = 180.0, 360.0
CHECKS_APART_S, CLEAR_CHECKS = 10.0, 4  # a node resets once this many checks in a row have found it clear
STANDING_SHARE = 0.5  # of a rise: the models take a steady heat for calm, but a test's fades
JOINT_CHECKS = 3  # a combined tester, or a second person, is done sooner
MOST_TRIALS = 3  # of one node: with smoke, heat and gas
LONGEST_TEST_S = 12 * 3600.0
MOST_RECORD_BYTES, RESULT_BYTES = 650_000, 80  # with every result and some new nodes, a record must fit a message
MOST_NEW_NODES = 50
_END = ""  # in place of a node, in the timer of a test's end


class WalkTests:
    """A site's running tests. Each node that is set off has a trial, which ends in a reset or in a real incident."""

    def __init__(self, site: str, config: Config, state: DecisionState, incidents: Incidents) -> None:
        self._site, self._settings, self._incidents = site, config.site(site), incidents
        self._nodes, self._rooms, self._ledger = state.nodes, state.rooms, state.ledger
        self._tests = state.ledger.walk_tests
        self._test_of = {room: test for test in self._tests.values() for room in test.record.rooms}
        self._places = {name: _places(test.record) for name, test in self._tests.items()}
        self._timers = sorted(
            [(test.record.until.timestamp(), name, _END) for name, test in self._tests.items()]
            + [(it.check_s, name, node) for name, test in self._tests.items() for node, it in test.trials.items()]
        )

    def start(self, command: StartWalkTest, now_s: float, room_of: dict[str, str]) -> tuple[str, dict[str, Any]]:
        """What was done, and further fields of the notice."""
        rooms, area, until = rooms_in(command, self._settings, self._rooms), area_name(command), command.until
        if not 0 < until.timestamp() - now_s <= LONGEST_TEST_S:
            raise RefusalError(f"a walk test must end within the next {duration(LONGEST_TEST_S)}")
        if other := next(filter(None, map(self._test_of.get, rooms)), None):
            raise RefusalError(f"{other.record.by} is testing {other.record.area} already")
        tested = set(rooms)
        nodes = sorted((room, node) for node, room in room_of.items() if room in tested)
        record = WalkTest(
            id=self._ledger.notice_id(self._site, area, instant(now_s)),
            site=self._site,
            area=area,
            room=command.room,
            zone=command.zone,
            storey=command.storey,
            by=command.by,
            verified=command.verified,
            why=command.why,
            started=instant(now_s),
            until=instant(until.timestamp()),
            rooms=rooms,
            nodes=[NodeResult(node, room, "not tested", self._settings.node(node).label) for room, node in nodes],
        )
        if not nodes:
            raise RefusalError(f"{area} has no node")
        if len(msgspec.json.encode(record)) + RESULT_BYTES * len(nodes) > MOST_RECORD_BYTES:
            raise RefusalError(f"the {len(nodes):,} nodes of {area} are too many for one test; take a smaller part")
        self._tests[record.id], self._places[record.id] = (test := RunningTest(record)), _places(record)
        self._test_of |= dict.fromkeys(rooms, test)
        self._mark(rooms, record.until.timestamp())
        heapq.heappush(self._timers, (record.until.timestamp(), record.id, _END))
        live = [room for room in rooms if room in self._incidents.open]
        done = sentence(
            f"{area} is under walk test {record.id} until {local_time(until, self._settings)}",
            f"nodes to set off: {len(nodes)}",
            f"alarms stay real where an incident is open, until it is closed: {some(live)}" if live else "",
        )
        return done, {"walk_test": replace(record, nodes=record.nodes.copy()), "details": {"walk_test": record.id}}

    def end(self, command: EndWalkTest, now_s: float) -> tuple[str, dict[str, Any], list[Event]]:
        records = [test.record for test in self._tests.values()]
        named = [it for it in records if command.walk_test in (None, it.id) and area_name(command) in ("", it.area)]
        if len(named) != 1:
            running = (
                f"name one of {some([f'{it.id} ({it.area})' for it in records])}" if records else "none is running"
            )
            raise RefusalError(f"{'several walk tests are running' if named else 'no such walk test'}: {running}")
        events, done = self._end(self._tests[named[0].id], now_s, command.by)
        return done, {"details": {"walk_test": named[0].id}}, events

    def burn(self, seen: Detection) -> list[Event]:
        """Pass a detection on to the incidents, as a test if it can be taken for one."""
        if not self._tests:
            return [*self._incidents.burn(seen)]
        events, now_s = self._look_next_door(seen), seen.arrival_s
        if (test := self._test_of.get(seen.room)) is None:
            return [*events, *self._incidents.burn(seen)]
        incident, objection = self._incidents.open.get(seen.room), self._objection(test, seen)
        is_test = not objection and (incident is None or incident.latest.test)
        if objection:
            events += self._make_real(test, seen.room, now_s, objection)
        events += self._incidents.burn(seen, is_test)
        if is_test:
            self._follow(test, seen)
        if seen.level == "alarm" and not self._is_old(test, seen) and self._has_place(test, seen.node):
            events += self._pass(test, seen, real=not is_test)
        return events

    def lose(self, nodes: list[str], now_s: float, how: str) -> list[Event]:
        """Nodes can be followed no further. One that had cleared has done its test."""
        events: list[Event] = []
        for room, burning in self._incidents.of_nodes(nodes).items():
            for node in burning:
                if (test := self._test_of.get(room)) and node in test.trials:
                    events += self._settle(test, node, now_s, f"node {node} {how} before it had cleared")
        return events

    def next_due_s(self) -> float:
        return self._timers[0][0] if self._timers else math.inf

    def meet_due(self) -> list[Event]:
        now_s, name, node = heapq.heappop(self._timers)
        if (test := self._tests.get(name)) is None:
            return []
        if node == _END:
            return self._end(test, now_s, None)[0]
        trial = test.trials.get(node)
        return self._check(test, node, trial, now_s) if trial and trial.check_s == now_s else []

    def _is_old(self, test: RunningTest, seen: Detection) -> bool:
        return seen.backlog or (seen.details["late"] and seen.time_s < test.record.started.timestamp())

    def _has_place(self, test: RunningTest, node: str) -> bool:
        return node in self._places[test.record.id] or test.new_nodes < MOST_NEW_NODES

    def _objection(self, test: RunningTest, seen: Detection) -> str:
        if self._is_old(test, seen):
            return f"node {seen.node} has sent old readings of a fire"
        if seen.node in self._ledger.closed_in_alarm:
            return f"node {seen.node} has not been calm since its last alarm"
        if seen.node not in test.trials and test.set_off.get(seen.node, 0) >= MOST_TRIALS:
            return f"node {seen.node} keeps going off"
        if not self._has_place(test, seen.node):
            return f"node {seen.node} is one of many that are new since the test began"
        if seen.node in test.trials and test.trials[seen.node].room != seen.room:
            return f"node {seen.node} has changed its room"
        return self._fire_next_to(seen.room, seen.arrival_s)

    def _fire_next_to(self, room: str, now_s: float) -> str:
        source = spread.source(self._incidents.next_to(room), now_s)
        return f"there is a fire in room {source.latest.room}" if source else ""

    def _look_next_door(self, seen: Detection) -> list[Event]:
        """An alarm beyond a test, next to a room of it that has not cleared, is that room's fire spreading."""
        events: list[Event] = []
        if seen.level == "alarm" and not seen.backlog and seen.room not in self._test_of:
            for incident in self._incidents.next_to(seen.room):
                if incident.latest.test and not all(map(self._has_cleared, incident.burning)):
                    room, why = incident.latest.room, f"it has spread to room {seen.room}"
                    events += self._make_real(self._test_of[room], room, seen.arrival_s, why)
        return events

    def _follow(self, test: RunningTest, seen: Detection) -> None:
        if seen.node not in test.trials:
            test.set_off[seen.node] = test.set_off.get(seen.node, 0) + 1
            test.trials[seen.node] = Trial(seen.room, seen.arrival_s, seen.arrival_s)
            self._plan_check(test, seen.node)
        trial = test.trials[seen.node]
        if seen.level == "alarm":
            trial.alarm_s = min(trial.alarm_s, seen.arrival_s)

    def _plan_check(self, test: RunningTest, node: str) -> None:
        trial = test.trials[node]
        last_s, limit_s = trial.check_s, trial.alarm_s + LONGEST_ALARM_S
        trial.check_s = limit_s if last_s < limit_s < last_s + CHECKS_APART_S else last_s + CHECKS_APART_S
        heapq.heappush(self._timers, (trial.check_s, test.record.id, node))

    def _check(self, test: RunningTest, node: str, trial: Trial, now_s: float) -> list[Event]:
        if node not in self._nodes or not self._incidents.is_burning(trial.room, node):
            return self._settle(test, node, now_s, f"node {node} is gone")
        episode = self._nodes["episode"][self._nodes.slot(node)]
        stands = episode["steady_s"] - episode["alarm_s"] < CHECKS_APART_S or share_left(episode) >= STANDING_SHARE
        if stands and now_s >= trial.alarm_s + LONGEST_ALARM_S:
            why = f"node {node} is still in alarm after {duration(LONGEST_ALARM_S)}"
            return self._make_real(test, trial.room, now_s, why)
        if why := self._joint_growth(test, node, episode, now_s):
            return self._make_real(test, trial.room, now_s, why)
        if not self._has_cleared(node) and (why := self._fire_next_to(trial.room, now_s)):
            return self._make_real(test, trial.room, now_s, why)
        trial.clear_checks = trial.clear_checks + 1 if self._has_cleared(node) else 0
        if trial.clear_checks >= CLEAR_CHECKS or now_s - trial.began_s >= LONGEST_UNSETTLED_S:
            return self._settle(test, node, now_s, f"node {node} has not cleared after {duration(LONGEST_UNSETTLED_S)}")
        self._plan_check(test, node)
        return []

    def _joint_growth(self, test: RunningTest, node: str, episode: np.void, now_s: float) -> str:
        """What a node shows that no tester gives, so that even a fire which is soon over is told."""
        trial = test.trials[node]
        signs = growth.growing_signs(trial, episode, now_s)
        if len(signs) > 1:
            trial.is_mixed = True
            if test.mixes is False:
                return f"{' and '.join(signs)} have risen together at node {node}, as at no node tested before"
            why = f"{' and '.join(signs)} keep rising together at node {node}"
        elif trial.grew_s == now_s and (other := self._growing_near(test, node, now_s)):
            why = f"readings keep rising at nodes {node} and {other} together"
        else:
            return ""
        trial.joint_checks += 1
        return why if trial.joint_checks >= JOINT_CHECKS else ""

    def _growing_near(self, test: RunningTest, node: str, now_s: float) -> str | None:
        room = test.trials[node].room
        near = (other for it in (self._incidents.open[room], *self._incidents.next_to(room)) for other in it.burning)
        trials = ((other, test.trials[other]) for other in near if other != node and other in test.trials)
        return next((other for other, trial in trials if now_s - trial.grew_s <= CHECKS_APART_S), None)

    def _has_cleared(self, node: str) -> bool:
        if node not in self._nodes:
            return False
        episode = self._nodes["episode"][self._nodes.slot(node)]
        return bool(episode["calm_since_s"] < math.inf and share_left(episode) < CLEARED_SHARE)

    def _settle(self, test: RunningTest, node: str, now_s: float, why_real: str) -> list[Event]:
        """End a trial: a node that has cleared resets, and any other makes its incident real."""
        room = (trial := test.trials.pop(node)).room
        if not (self._incidents.is_burning(room, node) and self._has_cleared(node)):
            return self._make_real(test, room, now_s, why_real)
        episode = self._nodes["episode"][self._nodes.slot(node)]
        if test.mixes is None and growth.shows_the_tester(trial, episode):
            test.mixes = trial.is_mixed
        episode["level"] = CALM
        return [*self._incidents.calm(node, now_s, now_s, "the walk test's node has reset")]

    def _make_real(self, test: RunningTest, room: str, now_s: float, why: str) -> list[Event]:
        if (incident := self._incidents.open.get(room)) is None or not incident.latest.test:
            return []
        events: list[Event] = [self._incidents.make_real(incident, now_s, why)]
        for node in incident.burning:
            test.trials.pop(node, None)
            place = self._places[test.record.id].get(node)
            if place is not None and (result := test.record.nodes[place]).incident == incident.latest.incident:
                events.append(self._enter(test, replace(result, real=True), now_s))
        return events

    def _pass(self, test: RunningTest, seen: Detection, real: bool) -> list[Event]:
        place = self._places[test.record.id].get(seen.node)
        if place is not None and test.record.nodes[place].result == "passed":
            return []
        label, incident = self._settings.node(seen.node).label, self._incidents.open[seen.room].latest.incident
        result = NodeResult(seen.node, seen.room, "passed", label, instant(seen.arrival_s), incident, real)
        return [self._enter(test, result, seen.arrival_s)]

    def _enter(self, test: RunningTest, result: NodeResult, now_s: float) -> Notice:
        nodes = test.record.nodes
        place = self._places[test.record.id].setdefault(result.node, len(nodes))  # one may be new since the start
        test.new_nodes += place == len(nodes)
        nodes[place : place + 1] = [result]
        reason = sentence(f"node {result.node} has passed the walk test", "its alarm is a real one" * result.real)
        fields = {"room": result.room, "node": result.node, "node_result": result}
        return self._notice(test.record, now_s, kind="walk-test-node", reason=reason, **fields)

    def _end(self, test: RunningTest, now_s: float, by: str | None) -> tuple[list[Event], str]:
        events: list[Event] = []
        while test.trials:
            node = next(iter(test.trials))
            events += self._settle(test, node, now_s, f"the walk test has ended, and node {node} has not cleared")
        real = [event.room for event in events if isinstance(event, IncidentEvent) and event.onset]
        record = replace(test.record, ended=instant(now_s), ended_by=by)
        del self._tests[record.id], self._places[record.id]
        for room in record.rooms:
            del self._test_of[room]
        self._mark(record.rooms, -math.inf)
        reason = sentence(
            f"the walk test of {record.area} has ended",
            f"{len(record.nodes) - len(record.left)} of {len(record.nodes)} nodes passed",
            f"not cleared, so now a real incident: {some(real)}" if real else "",
        )
        ended = self._notice(record, now_s, kind="walk-test-ended", reason=reason, by=by, walk_test=record)
        return [*events, ended], reason

    def _mark(self, rooms: list[str], until_s: float) -> None:
        slots = self._rooms.slots(rooms)
        self._rooms["walk_test_until_s"][slots] = until_s

    def _notice(self, record: WalkTest, now_s: float, **fields: Any) -> Notice:
        name = self._ledger.notice_id(record.id, instant(now_s))
        return Notice(id=name, site=self._site, time=instant(now_s), details={"walk_test": record.id}, **fields)


def _places(record: WalkTest) -> dict[str, int]:
    return {result.node: place for place, result in enumerate(record.nodes)}
