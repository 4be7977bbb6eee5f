"""Who has gone quiet: one node, all behind a gateway, or the whole site. One cause gives one fault."""

import math
from collections import defaultdict

import msgspec
import numpy as np

from models.sensors import pulse
from schemas.events import BLINDING, Fault, FaultKind
from schemas.frames import Finding
from schemas.packing import Array
from streams.stages.faults import OpenFaults
from streams.stages.nodes import Nodes
from streams.stages.wording import duration

EMPTY_SITE_PATIENCE_S = 180.0
EMPTY_SITE = "empty"


class Vigil(msgspec.Struct):
    began_s: float = 0.0  # when the site was first watched
    check_s: float = math.inf  # no node is due before this


class Silence:
    def __init__(self, nodes: Nodes, faults: OpenFaults, vigil: Vigil) -> None:
        self._nodes, self._faults, self._vigil = nodes, faults, vigil

    def expect(self, slots: Array, now_s: float) -> None:
        """Give nodes their usual time, from now, to be heard."""
        pulses = self._nodes.roster["pulse"]
        pulses["silent"][slots] = False
        pulses["due_s"][slots] = pulse.next_check(now_s + pulses["patience_s"][slots].astype(float))
        self._vigil.check_s = min(self._vigil.check_s, float(pulses["due_s"][slots].min(initial=math.inf)))

    def listen(self, slot: Array, arrival_s: Array, steady_s: Array, watermark_s: float) -> list[Finding]:
        vigil, found, row = self._vigil, [], 0
        vigil.began_s = vigil.began_s or float(arrival_s.min(initial=watermark_s))
        if not self._nodes.room_of:
            return self._wait_for_any_node(watermark_s)
        if len(slot) and EMPTY_SITE in self._faults.by_subject:
            now_s = float(arrival_s[0])
            found += [Finding(0, now_s, fault) for fault in self._faults.clear(EMPTY_SITE, now_s, "The site is heard")]
        while True:
            pulses = self._nodes.roster["pulse"]
            row, vigil.check_s, overdue = pulse.listen(
                pulses, slot, arrival_s, steady_s, row, watermark_s, vigil.check_s
            )
            if overdue:
                found += [Finding(row, vigil.check_s, fault) for fault in self._overdue(vigil.check_s)]
            elif row < len(slot):
                now_s = float(arrival_s[row])
                found += [Finding(row, now_s, fault) for fault in self._returned(int(slot[row]), now_s)]
            else:
                return found

    def _wait_for_any_node(self, watermark_s: float) -> list[Finding]:
        due_s = self._vigil.began_s + EMPTY_SITE_PATIENCE_S
        if not self._vigil.began_s or watermark_s <= due_s:
            return []
        raised = self._faults.raise_fault(EMPTY_SITE, "quiet-site", due_s, "No node of this site is sending readings")
        return [Finding(0, due_s, fault) for fault in raised]

    def _overdue(self, now_s: float) -> list[Fault]:
        names, pulses, gateway_of = self._nodes.roster.names, self._nodes.roster["pulse"], self._nodes.gateway_of
        awaited = np.flatnonzero(pulses["due_s"] < math.inf)
        behind: dict[str, list[int]] = defaultdict(list)
        for slot in awaited.tolist():
            behind[gateway_of[names[slot]]].append(slot)

        raised = []
        if (len(behind) > 1 or "" in behind) and self._stopped_together(awaited, now_s):
            raised += self._lose(awaited, "quiet-site", now_s, f"any of this site's {len(awaited)} nodes")
        for gateway, slots in sorted(behind.items()):
            if gateway and self._stopped_together(np.array(slots), now_s):
                whom = f"the {len(slots)} nodes behind gateway {gateway}"
                raised += self._lose(np.array(slots), "dead-gateway", now_s, whom, gateway=gateway)
        for slot in sorted(np.flatnonzero(pulses["due_s"] <= now_s).tolist(), key=names.__getitem__):
            node, room = names[slot], self._nodes.room_of[names[slot]]
            raised += self._lose(np.array([slot]), "silent-node", now_s, f"node {node}", node=node, room=room)
        return raised

    def _stopped_together(self, slots: Array, now_s: float) -> bool:
        """One is overdue, most have missed a report, and none has been heard since about then."""
        pulses = self._nodes.roster["pulse"][slots]
        overdue, quiet_s = pulses["due_s"] <= now_s, now_s - pulses["heard_s"]
        most = np.count_nonzero(quiet_s > 1.5 * pulses["interval_s"]) > max(1, len(slots) / 2)
        return bool(most and quiet_s.min() > pulses["patience_s"][overdue].min(initial=math.inf) / 2)

    def _lose(self, slots: Array, kind: FaultKind, now_s: float, whom: str, **where: str) -> list[Fault]:
        pulses = self._nodes.roster["pulse"]
        pulses["silent"][slots], pulses["due_s"][slots] = True, math.inf
        nodes = sorted(self._nodes.roster.names[slot] for slot in slots.tolist())
        rooms = sorted({self._nodes.room_of[node] for node in nodes})
        quiet_s = now_s - max(pulses["heard_s"][slots].max(), self._vigil.began_s)
        reason = f"Nothing has come from {whom} for {duration(quiet_s)}"
        return self._faults.raise_fault(_subject(nodes[0]), kind, now_s, reason, nodes=nodes, rooms=rooms, **where)

    def _returned(self, slot: int, now_s: float) -> list[Fault]:
        roster, standing = self._nodes.roster, self._faults.by_subject
        node = roster.names[slot]
        subject = _subject(node)
        if subject not in standing:
            subject = next(key for key, fault in standing.items() if fault.kind in BLINDING and node in fault.nodes)
        self.expect(roster.slots(standing[subject].nodes), now_s)
        return self._faults.clear(subject, now_s, f"Node {node} is heard again")


def _subject(first_node: str) -> str:
    return f"silence\0{first_node}"
