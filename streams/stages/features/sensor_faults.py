"""Faults of one node that still reports: its channels, battery, clock and drift."""

import math

from models.detector import features
from models.sensors import clocks, drift, health, heartbeat
from schemas.channels import CHANNELS, SIGNALS
from schemas.events import FaultKind
from schemas.frames import Finding, Observed
from schemas.packing import Array
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.nodes import Nodes
from streams.stages.wording import duration

Complaint = tuple[FaultKind, str]  # and what the node does, to follow its name
MOST_FAULTS_OF_STRANGERS = 50  # past so many open faults, a node's first report raises none until it has sent another


class SensorFaults:
    """Turns the changes of condition that the kernels find into faults."""

    def __init__(self, nodes: Nodes, faults: OpenFaults, outdoor: set[str]) -> None:
        self._nodes, self._faults, self._outdoor = nodes, faults, outdoor

    def report(
        self, observed: Observed, slot: Array, sent: Array, conditions: list[list[int]], trouble: Array
    ) -> list[Finding]:
        found = []
        for row, channel, condition in conditions:
            if observed.backlog[row]:
                continue
            if channel == health.WHOLE_NODE:
                blind = condition != health.SOUND and observed.nodes[observed.node[row]] not in self._outdoor
                does = "reports, but sends nothing that can show a fire; check the names of its values"
                found += self._tell(observed, row, "reading", None, ("no-fire-channel", does) if blind else None)
            elif self.can_wait(slot[row]):
                self._nodes.roster["health"]["condition"][slot[row], channel] = health.SOUND
            else:
                complaint = _channel_complaint(CHANNELS[channel], condition, float(sent[row, channel]))
                found += self._tell(observed, row, "value", CHANNELS[channel], complaint)

        bound_used = features.drift(observed.baselines)
        drifted = drift.changes(self._nodes.roster["drift"], slot, observed.backlog, trouble, bound_used)
        for row, signal, faulty in drifted:
            if signal == drift.CLOCK and self.can_wait(slot[row]):
                self._nodes.roster["drift"]["clock_trouble"][slot[row]] = clocks.GOOD
            elif signal == drift.CLOCK:
                complaint = ("wrong-clock", clocks.CLOCK_TROUBLES[trouble[row]]) if faulty else None
                found += self._tell(observed, row, "clock", None, complaint)
            else:
                name, baseline = CHANNELS[SIGNALS[signal]], observed.baselines[row, signal]
                rests = f"rests at {name} {baseline:.3g}, near the most that can be compensated; clean or replace it"
                found += self._tell(observed, row, "baseline", name, ("drift", rests) if faulty else None)
        return found

    def can_wait(self, slot: int) -> bool:
        """A sender that puts a new name on each message must not get a fault for each."""
        crowded = len(self._faults.by_subject) >= MOST_FAULTS_OF_STRANGERS
        return crowded and bool(heartbeat.heard_once(self._nodes.roster["heartbeat"][slot : slot + 1])[0])

    def _tell(
        self, observed: Observed, row: int, aspect: str, channel: str | None, complaint: Complaint | None
    ) -> list[Finding]:
        node, room = observed.nodes[observed.node[row]], observed.rooms[observed.node[row]]
        subject, time_s = f"{aspect}\0{channel or ''}\0{node}", observed.time_s[row]
        part = f"{channel} {aspect}" if channel else aspect
        outcome = "has another fault now" if complaint else "is sound again"
        faults = self._faults.clear(subject, time_s, f"The {part} of node {node} {outcome}")
        if complaint:
            kind, does = complaint
            where = {"node": node, "room": room, "channel": channel, "nodes": [node], "rooms": [room]}
            faults += self._faults.raise_fault(subject, kind, time_s, f"Node {node} {does}", **where)
        return findings(row, float(observed.arrival_s[row]), faults)


def _channel_complaint(channel: str, condition: int, value: float) -> Complaint | None:
    match condition:
        case health.IMPOSSIBLE:
            example = f"{value:g}" if math.isfinite(value) else "text that is no number"
            return "impossible-value", f"sends values of {channel} that air cannot give, such as {example}"
        case health.CREPT:
            return "implausible-value", (
                f"has crept up to {channel} {value:.1f} while its humidity has not fallen, as when a battery fails. "
                "Its temperature alone can only warn; look at the room, and replace the battery or the sensor"
            )
        case health.FAHRENHEIT:
            return "implausible-value", (
                f"has sent {channel} near {value:.0f} from the start, in air too humid for that. If it is in °F, "
                "name or map its unit; until then its temperature alarms only when it rises"
            )
        case health.STUCK:
            span = duration(health.STUCK_AFTER_S)
            return "stuck-channel", f"has sent {channel} {value:g} and nothing else for {span}"
        case health.MISSING:
            return "missing-channel", f"still reports, but no longer sends {channel}"
        case health.LOW_BATTERY:
            return "low-battery", f"has {value:.0f}% of its battery left" if value else "says that its battery is low"
    return None
