"""Takes a frame's rows through the clocks, the range checks, the features and the floor."""

from operator import attrgetter
from typing import ClassVar

import msgspec
import numpy as np
from msgspec.structs import replace

from models.detector import features
from models.sensors import clocks, floor, health
from schemas.commands import Retire, StartWalkTest
from schemas.config.settings import Config
from schemas.frames import Finding, Frame, Observed, Readings, Request
from schemas.names import DEFAULT_SITE
from schemas.packing import Array, Versioned
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.connections import Connections
from streams.stages.features.device_flags import DeviceFlags, FlaggedRows, SetFlags
from streams.stages.features.nodes import REFUSED, Nodes
from streams.stages.features.sensor_faults import SensorFaults
from streams.stages.features.silence import Silence, Vigil

CROWDED = "crowded"


class FeatureState(Versioned):
    FORMAT: ClassVar[str] = "features state"
    VERSION: ClassVar[int] = 1

    faults: OpenFaults
    nodes: Nodes = msgspec.field(default_factory=Nodes)
    vigil: Vigil = msgspec.field(default_factory=Vigil)
    set_flags: SetFlags = {}


class FeatureStage:
    def __init__(self, site: str, config: Config, state: FeatureState | None = None) -> None:
        self.state = state or FeatureState(OpenFaults(site))
        self._site, self._settings, self._most_nodes = site, config.site(site), config.limits.nodes_per_site
        self._nodes, self._faults = self.state.nodes, self.state.faults
        expects_nodes = site in (config.sites or [DEFAULT_SITE])
        self._silence = Silence(self._nodes, self._faults, self.state.vigil, expects_nodes)
        self._sensor_faults = SensorFaults(self._nodes, self._faults)
        self._connections = Connections(self._nodes, self._faults)
        self._device_flags = DeviceFlags(self.state.set_flags, self._faults)
        self._unheard = [node for node in self._settings.nodes if node not in self._nodes.room_of]

    def step(self, frame: Frame) -> Observed:
        readings, roster = frame.readings, self._nodes.roster
        self._expect_listed_nodes(frame)
        found = self._room_for_more(readings.arrival_s[0] if len(readings) else frame.watermark_s)  # a raised limit
        readings, offline = self._connections.follow(readings)
        found += offline
        nodes, slots, rooms = self._nodes.admit(readings, self._settings, self._most_nodes)
        if REFUSED in slots:
            refused = slots[readings.sender] == REFUSED
            found += self._refuse(readings, refused)
            readings = readings.take(~refused)
            nodes, slots, rooms = self._nodes.admit(readings, self._settings, self._most_nodes)

        sender, arrival_s, sent, flags = readings.sender, readings.arrival_s, readings.values, readings.flags
        timed = clocks.place_in_time(roster["clock"], slots[sender], readings)
        if clocks.COPY in timed.kind:
            new = timed.kind != clocks.COPY
            sender, arrival_s, sent, flags = sender[new], arrival_s[new], sent[new], flags and flags.take(new)
            timed = clocks.Timed(*(column[new] for column in timed))
        slot = track = slots[sender]
        backlog, live_steady_s = timed.kind == clocks.BACKLOG, timed.steady_s
        if backlog.any():
            track, live_steady_s = slot.copy(), np.where(backlog, np.nan, timed.steady_s)
            track[backlog] = self._nodes.backlog_slots(slot[backlog], self._settings)

        flagged = FlaggedRows(nodes, rooms, sender, timed.time_s, timed.steady_s, arrival_s, backlog, sent, flags)
        sent, doubts, own_faults = self._device_flags.follow(flagged)
        values, conditions = health.screen(roster["health"], track, timed.steady_s, sent)
        extracted, baselines = features.extract(roster["features"], track, timed.steady_s, values)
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
            floor=floor.reached(roster["floor"], track, timed.steady_s, values, baselines),
            backlog=backlog,
            late=timed.kind != clocks.LIVE,
            faults=found,
            requests=frame.requests,
            retired=[],
            watermark_s=frame.watermark_s,
            doubts=doubts,
        )
        for finding in found:
            finding.before_row = int(arrival_s.searchsorted(finding.arrival_s))
        gateway = self._nodes.gateway_numbers(readings.senders, self._most_nodes)[sender]
        found += self._silence.listen(slot, gateway, arrival_s, live_steady_s, frame.watermark_s)
        found += self._sensor_faults.report(observed, slot, sent, conditions, timed.trouble)
        found += own_faults
        found.sort(key=attrgetter("before_row"))
        for request in frame.requests:
            self._retire(request, observed)
            if isinstance(request.body, StartWalkTest):
                observed.room_of = self._nodes.room_of.copy()
        return observed

    def _expect_listed_nodes(self, frame: Frame) -> None:
        """A node that the configuration names is missed even if it has never been heard."""
        if self._unheard and frame.watermark_s:
            nodes = [node for node in self._unheard if node not in self._nodes.room_of]
            self._nodes.place([(node, "", "") for node in nodes], self._settings, self._most_nodes)
            slots = self._nodes.roster.slots(nodes)
            self._silence.expect(slots, float(frame.readings.arrival_s.min(initial=frame.watermark_s)))
            self._unheard = []

    def _room_for_more(self, now_s: float) -> list[Finding]:
        if len(self._nodes.room_of) >= self._most_nodes or not now_s:
            return []
        return findings(0, now_s, self._faults.clear(CROWDED, now_s, "There is room for a new node"))

    def _refuse(self, readings: Readings, refused: Array) -> list[Finding]:
        row = int(refused.argmax())
        node, now_s = readings.senders[readings.sender[row]][0], float(readings.arrival_s[row])
        reason = (
            f"Node {node} and all further new ones are not watched, because the site has {self._most_nodes} nodes; "
            "retire some, or raise limits.nodes_per_site"
        )
        return findings(0, now_s, self._faults.raise_fault(CROWDED, "too-many-nodes", now_s, reason))

    def _retire(self, request: Request, observed: Observed) -> None:
        if not isinstance(request.body, Retire) or request.body.node not in self._nodes.room_of:
            return
        node, now_s = request.body.node, request.arrival_s
        reason = f"Node {node} is retired"
        cleared = self._silence.release(node, now_s, reason)
        for subject in [subject for subject, fault in self._faults.by_subject.items() if fault.node == node]:
            cleared += self._faults.clear(subject, now_s, reason)
        self._nodes.forget(node)
        self._device_flags.forget(node)
        if not self._nodes.room_of:
            self.state.vigil.began_s = now_s
        observed.faults += findings(len(observed), now_s, cleared)
        observed.faults += [replace(found, before_row=len(observed)) for found in self._room_for_more(now_s)]
        observed.retired.append(node)
