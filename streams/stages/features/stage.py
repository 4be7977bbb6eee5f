"""Takes a frame's rows through the clocks, the range checks, the features and the floor."""

from itertools import pairwise
from operator import attrgetter
from typing import Any, ClassVar

import msgspec
import numpy as np

from models.detector import features
from models.sensors import clocks, confirmation, floor, health, plausibility
from schemas.commands import Retire, StartWalkTest
from schemas.config.settings import Config
from schemas.frames import Finding, Frame, NodeChange, Observed
from schemas.names import DEFAULT_SITE
from schemas.packing import Array, Migration, Versioned, rename
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.buffers import LaterValues, doubt_rises, oldest_first
from streams.stages.features.clashes import Clashes, ClashState
from streams.stages.features.connections import Connections
from streams.stages.features.coverage import Coverage, moves_in
from streams.stages.features.device_flags import DeviceFlags, FlaggedRows, SetFlags
from streams.stages.features.doubts import Doubts, DoubtState, Marked, of_unitless_co
from streams.stages.features.nodes import Nodes
from streams.stages.features.removals import Removals, RemovalState
from streams.stages.features.rooms import RoomState, UnwatchedRooms
from streams.stages.features.sensor_faults import SensorFaults
from streams.stages.features.silence import Silence, SilenceState


def _from_version_1(state: dict[str, Any]) -> None:
    """Two tables and a field were renamed."""
    rename(state, vigil="silence")
    rename(state["nodes"]["roster"]["tables"], pulse="heartbeat", wear="drift")


class FeatureState(Versioned):
    FORMAT: ClassVar[str] = "features state"
    VERSION: ClassVar[int] = 2
    MIGRATIONS: ClassVar[dict[int, Migration]] = {1: _from_version_1}

    faults: OpenFaults
    nodes: Nodes = msgspec.field(default_factory=Nodes)
    silence: SilenceState = msgspec.field(default_factory=SilenceState)
    set_flags: SetFlags = {}
    doubts: DoubtState = msgspec.field(default_factory=DoubtState)
    later_values: LaterValues = {}
    clashes: ClashState = msgspec.field(default_factory=ClashState)
    rooms: RoomState = msgspec.field(default_factory=RoomState)
    removals: RemovalState = msgspec.field(default_factory=RemovalState)


class FeatureStage:
    """Checks a site's readings, gives each its features and fixed limit, and says where the site is not watched."""

    def __init__(self, site: str, config: Config, state: FeatureState | None = None) -> None:
        self.state = state = state or FeatureState(OpenFaults(site))
        self._site, self._settings, self._most_nodes = site, config.site(site), config.limits.nodes_per_site
        self._nodes = nodes = state.nodes
        faults = state.faults
        self._connections = Connections(nodes, faults)
        self._silence = Silence(
            nodes, faults, state.silence, self._connections, site in (config.sites or [DEFAULT_SITE])
        )
        self._sensor_faults = SensorFaults(nodes, faults, self._settings.outdoor_nodes)
        self._device_flags = DeviceFlags(state.set_flags, faults)
        self._doubts = Doubts(state.doubts)
        self._clashes = Clashes(nodes, faults, state.clashes, self._settings)
        self._rooms = UnwatchedRooms(nodes, faults, state.rooms, self._settings)
        self._coverage = Coverage(nodes, faults)
        self._removals = Removals(
            nodes, faults, state.removals, self._silence, self._rooms, self._clashes, self._coverage, self._most_nodes
        )
        self._unheard = [node for node in self._settings.nodes if node not in nodes.room_of]

    def step(self, frame: Frame) -> Observed:
        readings, roster = frame.readings, self._nodes.roster
        self._expect_listed_nodes(frame)
        known = len(self._nodes.room_of)
        readings, found = self._connections.follow(readings)
        changes, offline = self._changes_of(found), {finding.fault.fault for finding in found}
        earlier_rooms: dict[str, str] = {}
        if (placed := self._nodes.look_up(readings.senders)) is None:
            readings, clashes = self._clashes.separate(readings)
            found += clashes
            earlier_rooms = {node: self._nodes.room_of.get(node, "") for node, _, _ in readings.senders}
            placed = self._nodes.admit(readings, self._settings)
        nodes, slots, rooms = placed

        readings = oldest_first(readings, slots)
        sender, arrival_s, sent, flags = readings.sender, readings.arrival_s, readings.values, readings.flags
        timed = clocks.place_in_time(roster["clock"], slots[sender], readings)
        if clocks.COPY in timed.kind:
            new = timed.kind != clocks.COPY
            sender, arrival_s, sent, flags = sender[new], arrival_s[new], sent[new], flags and flags.take(new)
            timed = clocks.Timed(*(column[new] for column in timed))
        slot = track = slots[sender]
        if (backlog := timed.kind == clocks.BACKLOG).any():
            track = slot.copy()
            track[backlog] = self._nodes.backlog_slots(slot[backlog], self._settings)

        told: list[Finding | NodeChange] = [*found, *changes]
        for news in told:  # rows have been taken out since
            news.before_row = int(arrival_s.searchsorted(news.arrival_s))

        flagged = FlaggedRows(nodes, rooms, sender, timed.time_s, timed.steady_s, arrival_s, backlog, sent, flags)
        sent, doubts, own_faults = self._device_flags.follow(flagged)
        values, conditions, suspicions = health.screen(roster["health"], track, timed.steady_s, sent)
        if flags and suspicions.any():
            doubts |= of_unitless_co(flags, suspicions)
        extracted, baselines, limit, shows, steps_s = self._measure(track, timed.steady_s, sent, values, suspicions)
        observed = Observed(
            site=self._site,
            nodes=nodes,
            rooms=rooms,
            node=sender,
            time_s=timed.time_s,
            steady_s=timed.steady_s,
            arrival_s=arrival_s,
            values=values,
            baselines=baselines,
            features=extracted,
            floor=limit,
            backlog=backlog,
            late=timed.kind != clocks.LIVE,
            faults=found,
            requests=frame.requests,
            watermark_s=frame.watermark_s,
            doubts=doubts,
            changes=changes,
        )
        doubt_rises(observed, timed.goes_back, self.state.later_values)
        for row in self._doubts.follow(observed, Marked(sent, suspicions, shows, *steps_s.T)):
            mixed = self._clashes.report_mixed(nodes[sender[row]], rooms[sender[row]], float(arrival_s[row]))
            found += findings(row, float(arrival_s[row]), mixed)
        self._removals.count(observed, slot, known)
        gateway = self._nodes.gateway_numbers(readings.senders, self._most_nodes)[sender]
        other_changes = len(changes)
        self._silence.listen(observed, slot, gateway, np.where(timed.is_news, timed.steady_s, np.nan))
        moves = moves_in(observed, earlier_rooms) if earlier_rooms else []
        self._rooms.follow(observed, moves)
        found += self._sensor_faults.report(observed, slot, sent, conditions, timed.trouble)
        for finding in own_faults:
            if not (self._sensor_faults.can_wait(slot[finding.before_row]) and self._device_flags.defer(finding.fault)):
                found.append(finding)
        self._coverage.follow(observed, moves, changes[other_changes:], offline)
        found.sort(key=attrgetter("before_row", "arrival_s"))
        observed.changes.sort(key=attrgetter("before_row", "arrival_s"))
        for request in frame.requests:
            if isinstance(request.body, Retire):
                self._removals.retire(observed, request.body, request.arrival_s)
            elif isinstance(request.body, StartWalkTest):
                observed.room_of = self._nodes.room_of.copy()
        self._removals.make_room(observed)
        for removal in observed.removals:
            for node in removal.nodes:
                self._device_flags.forget(node)
        return observed

    def _changes_of(self, connections: list[Finding]) -> list[NodeChange]:
        """A node that is known to be offline is silent at once. One that was overdue stays so until it is heard."""
        roster, changes = self._nodes.roster, []
        for finding in connections:
            nodes = [
                it
                for it in finding.fault.nodes
                if it not in roster or not roster["heartbeat"]["silent"][roster.slot(it)]
            ]
            is_offline, rooms = finding.fault.change == "raised", self._silence.rooms_of(nodes)
            changes.append(NodeChange(0, finding.arrival_s, "silent" if is_offline else "heard", nodes, rooms=rooms))
        return changes

    def _measure(self, track: Array, steady_s: Array, sent: Array, values: Array, flags: Array) -> list[Array]:
        """Each row's features and baselines, and what `confirmation.confirm` gives."""
        roster, parts = self._nodes.roster, list[list[Array]]()
        shifts = np.flatnonzero(flags & plausibility.SHIFT).tolist()
        for start, stop in pairwise([0, *shifts, len(track)]):
            if parts:  # a probe has come back to life: what it read before is nothing to rise from
                roster["features"][track[start]] = roster.blanks["features"][0]
                floor.forget_heating(roster["floor"], track[start])
            rows = slice(start, stop)
            extracted, baselines = features.extract(roster["features"], track[rows], steady_s[rows], values[rows])
            columns = track[rows], steady_s[rows], sent[rows], values[rows], baselines, flags[rows]
            parts.append(
                [extracted, baselines, *confirmation.confirm(roster["confirmation"], roster["floor"], *columns)]
            )
        return parts[0] if len(parts) == 1 else [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _expect_listed_nodes(self, frame: Frame) -> None:
        """A node that the configuration names is missed even if it has never been heard."""
        if self._unheard and frame.watermark_s:
            nodes = [node for node in self._unheard if node not in self._nodes.room_of]
            self._nodes.place([(node, "", "") for node in nodes], self._settings)
            slots = self._nodes.roster.slots(nodes)
            self._silence.expect(slots, float(frame.readings.arrival_s.min(initial=frame.watermark_s)))
            self._unheard = []
