"""Who has gone quiet: one node, all behind a gateway, or the whole site. One cause gives one fault."""

import math

import msgspec
import numpy as np

from models.sensors import heartbeat
from schemas.events import Fault, FaultKind
from schemas.frames import Finding
from schemas.packing import Array
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.nodes import Nodes
from streams.stages.wording import duration

EMPTY_SITE_PATIENCE_S = 180.0
EMPTY_SITE = "empty"
MANY = 5  # this many that miss their reports have a common cause, however many slower ones are not yet due


class Vigil(msgspec.Struct):
    began_s: float = 0.0  # when the site was first watched
    check_s: float = math.inf  # no node is due before this


class Silence:
    def __init__(self, nodes: Nodes, faults: OpenFaults, vigil: Vigil, expects_nodes: bool) -> None:
        self._nodes, self._faults, self._vigil, self._expects_nodes = nodes, faults, vigil, expects_nodes
        blinding = {subject: fault for subject, fault in faults.by_subject.items() if subject.startswith("silence")}
        self._subject_of = {node: subject for subject, fault in blinding.items() for node in fault.nodes}

    def expect(self, slots: Array, now_s: float) -> None:
        """Give nodes their usual time, from now, to be heard."""
        pulses = self._nodes.roster["pulse"]
        pulses["silent"][slots] = False
        pulses["due_s"][slots] = heartbeat.next_check(now_s + pulses["patience_s"][slots].astype(float))
        self._vigil.check_s = min(self._vigil.check_s, float(pulses["due_s"][slots].min(initial=math.inf)))

    def release(self, node: str, now_s: float, reason: str) -> list[Fault]:
        """Clear the fault that names a node as silent. Others in it get a fault of their own if they stay silent."""
        if node not in self._subject_of:
            return []
        cleared = self._faults.clear(self._subject_of[node], now_s, reason)
        for other in cleared[0].nodes:
            del self._subject_of[other]
        self.expect(self._nodes.roster.slots(cleared[0].nodes), now_s)
        return cleared

    def listen(
        self, slot: Array, gateway: Array, arrival_s: Array, steady_s: Array, watermark_s: float
    ) -> list[Finding]:
        vigil, found, row = self._vigil, [], 0
        vigil.began_s = vigil.began_s or float(arrival_s.min(initial=watermark_s))
        if not self._nodes.room_of:
            return self._wait_for_any_node(watermark_s)
        if len(slot) and EMPTY_SITE in self._faults.by_subject:
            now_s = float(arrival_s[0])
            found += findings(0, now_s, self._faults.clear(EMPTY_SITE, now_s, "The site is heard"))
        while True:
            pulses = self._nodes.roster["pulse"]
            row, vigil.check_s, overdue = heartbeat.listen(
                pulses, slot, gateway, arrival_s, steady_s, row, watermark_s, vigil.check_s
            )
            if overdue:
                found += findings(row, vigil.check_s, self._overdue(vigil.check_s))
            elif row < len(slot):
                node, now_s = self._nodes.roster.names[slot[row]], float(arrival_s[row])
                cleared = self.release(node, now_s, f"Node {node} is heard again")
                found += findings(row, now_s, cleared)
            else:
                return found

    def _wait_for_any_node(self, watermark_s: float) -> list[Finding]:
        due_s = self._vigil.began_s + EMPTY_SITE_PATIENCE_S
        if not self._expects_nodes:  # a misspelt or abandoned name
            cleared = self._faults.clear(EMPTY_SITE, watermark_s, "The site is no longer in the configuration")
            return findings(0, watermark_s, cleared)
        if not self._vigil.began_s or watermark_s <= due_s:
            return []
        raised = self._faults.raise_fault(EMPTY_SITE, "quiet-site", due_s, "No node of this site is sending readings")
        return findings(0, due_s, raised)

    def _overdue(self, now_s: float) -> list[Fault]:
        names, pulses = self._nodes.roster.names, self._nodes.roster["pulse"]
        awaited = np.flatnonzero(pulses["due_s"] < math.inf)
        gateway, quiet_s = pulses["gateway"][awaited], now_s - pulses["heard_s"][awaited]
        missed = quiet_s > 1.5 * pulses["interval_s"][awaited]
        lull_s = np.where(pulses["due_s"][awaited] <= now_s, pulses["patience_s"][awaited] / 2, math.inf)
        suspects = np.unique(gateway[missed]).tolist()
        if (len(suspects) > 1 or 0 in suspects) and len(_stopped(np.zeros_like(gateway), missed, quiet_s, lull_s)):
            return self._lose(awaited, "quiet-site", now_s, f"any of this site's {len(awaited)} nodes")

        raised = []
        dead = {self._nodes.gateways[number]: number for number in _stopped(gateway, missed, quiet_s, lull_s) if number}
        for name, number in sorted(dead.items()):
            slots = awaited[gateway == number]
            whom = f"the {len(slots)} nodes behind gateway {name}"
            raised += self._lose(slots, "dead-gateway", now_s, whom, gateway=name)
        for slot in sorted(np.flatnonzero(pulses["due_s"] <= now_s).tolist(), key=names.__getitem__):
            node, room = names[slot], self._nodes.room_of[names[slot]]
            raised += self._lose(np.array([slot]), "silent-node", now_s, f"node {node}", node=node, room=room)
        return raised

    def _lose(self, slots: Array, kind: FaultKind, now_s: float, whom: str, **where: str) -> list[Fault]:
        pulses = self._nodes.roster["pulse"]
        pulses["silent"][slots], pulses["due_s"][slots] = True, math.inf
        nodes = sorted(self._nodes.roster.names[slot] for slot in slots.tolist())
        rooms = sorted({self._nodes.room_of[node] for node in nodes})
        quiet_s = now_s - max(pulses["heard_s"][slots].max(), self._vigil.began_s)
        reason = f"Nothing has come from {whom} for {duration(quiet_s)}"
        subject = f"silence\0{nodes[0]}"
        self._subject_of |= dict.fromkeys(nodes, subject)
        return self._faults.raise_fault(subject, kind, now_s, reason, nodes=nodes, rooms=rooms, **where)


def _stopped(group: Array, missed: Array, quiet_s: Array, lull_s: Array) -> Array:
    """The groups in which one node is overdue, most or many have missed a report, and none has been heard lately."""
    sizes, misses = np.bincount(group), np.bincount(group, missed)
    least_quiet_s, least_lull_s = np.full((2, len(sizes)), math.inf)
    np.minimum.at(least_quiet_s, group, quiet_s)
    np.minimum.at(least_lull_s, group, lull_s.astype(float))
    return np.flatnonzero((misses > np.clip(sizes / 2, 1, MANY - 1)) & (least_quiet_s > least_lull_s))
