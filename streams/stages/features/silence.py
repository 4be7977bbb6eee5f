"""Who has gone quiet: one node, all behind a gateway, or the whole site. One cause gives one fault."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from models.sensors import heartbeat
from schemas.events import Fault, FaultKind, instant
from schemas.frames import Finding, NodeChange, Observed
from schemas.packing import Array
from schemas.times import DAY_S
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.connections import Connections
from streams.stages.features.nodes import Nodes
from streams.stages.wording import duration, listing

EMPTY_SITE_PATIENCE_S = 180.0
EMPTY_SITE, CHANGING_NAMES, SILENCE = "empty", "changing names", "silence\0"  # faults' subjects, and a prefix of them
MANY = 5  # this many that miss their reports have a common cause, however many slower ones are not yet due
MANY_NAMES = 10  # that were heard once and never again
DROPS_OF_A_BAD_LINK = 3
RELAPSE_WITHIN_S = 7 * DAY_S  # a link that has been blamed is blamed again at its next silence
BAD_LINK_PATIENCE_S = 7200.0  # after this, the silence of an unreliable link is a fault of its own


class SilenceState(msgspec.Struct):
    began_s: float = 0.0  # when the site was first watched
    check_s: float = math.inf  # no node is due before this


class Silence:
    """Raises and clears the faults of silent nodes.

    A fault that names several stands until each is heard, retired or named by a later fault. The first one back gives
    the others their usual time, so that none of them is ever silent without a fault.
    """

    def __init__(
        self, nodes: Nodes, faults: OpenFaults, state: SilenceState, connections: Connections, expects_nodes: bool
    ) -> None:
        self._connections = connections
        self._nodes, self._faults, self._state, self._expects_nodes = nodes, faults, state, expects_nodes
        beats, names = self._beats, nodes.roster.names
        silent = {names[slot] for slot in np.flatnonzero(beats["silent"]).tolist()}
        self._subject_of: dict[str, str] = {}
        if CHANGING_NAMES in faults.by_subject:
            once = np.flatnonzero(beats["silent"] & heartbeat.heard_once(beats))
            self._subject_of = {names[slot]: CHANGING_NAMES for slot in once.tolist()}
        for subject, fault in faults.by_subject.items():
            if subject.startswith(SILENCE):
                self._subject_of |= {node: subject for node in fault.nodes if node in silent}
        self._quiet_site = [subject for subject, fault in faults.by_subject.items() if fault.kind == "quiet-site"]
        self._members: dict[str, set[str]] = {}
        for node, subject in self._subject_of.items():
            self._members.setdefault(subject, set()).add(node)

    @property
    def _beats(self) -> Array:
        return self._nodes.roster["heartbeat"]

    def under(self, subject: str) -> list[str]:
        """The nodes of a fault that are still silent."""
        return sorted(self._members.get(subject, ()))

    def rooms_of(self, nodes: list[str]) -> list[str]:
        return [self._nodes.room_of.get(node, node) for node in nodes]

    def expect(self, slots: Array, now_s: float) -> None:
        """Give nodes their usual time, from now, to be heard."""
        self._await(slots, now_s + self._beats["patience_s"][slots].astype(float))

    def start_afresh(self, now_s: float) -> None:
        """The site has no node left, and gets the time that a new one has."""
        self._state.began_s = now_s

    def release(self, nodes: Iterable[str], now_s: float, reason: str) -> list[Fault]:
        """Take nodes that are heard or forgotten out of their faults, and clear those that are left with none."""
        cleared = []
        for subject in self._strike_off(nodes):
            if subject not in self._members:
                cleared += self._faults.clear(subject, now_s, reason)
            elif subject != CHANGING_NAMES:
                self._expect_rest(subject, now_s)
        return cleared

    def listen(self, observed: Observed, slot: Array, gateway: Array, steady_s: Array) -> None:
        """Add a frame's faults and changes of silence to it."""
        state, arrival_s, watermark_s, row = self._state, observed.arrival_s, observed.watermark_s, 0
        state.began_s = state.began_s or float(arrival_s.min(initial=watermark_s))
        if not self._nodes.room_of:
            observed.faults += self._wait_for_any_node(watermark_s)
            return
        if len(slot) and EMPTY_SITE in self._faults.by_subject:
            now_s = float(arrival_s[0])
            observed.faults += findings(0, now_s, self._faults.clear(EMPTY_SITE, now_s, "The site is heard"))
        while True:
            while self._quiet_site and row < len(slot):  # any node shows that the site is back, even a new one
                self._expect_rest(self._quiet_site.pop(), float(arrival_s[row]))
            beats, names = self._beats, self._nodes.roster.names
            row, state.check_s, overdue = heartbeat.listen(
                beats, slot, gateway, arrival_s, steady_s, row, watermark_s, state.check_s
            )
            if overdue:
                now_s, was_silent = state.check_s, beats["silent"].copy()
                observed.faults += findings(row, now_s, self._overdue(now_s))
                if lost := sorted(names[each] for each in np.flatnonzero(beats["silent"] & ~was_silent).tolist()):
                    observed.changes.append(NodeChange(row, now_s, "silent", lost, rooms=self.rooms_of(lost)))
            elif row == len(slot):
                return
            elif beats["silent"][slot[row]]:
                node, now_s = names[slot[row]], float(arrival_s[row])
                beats["silent"][slot[row]] = False
                observed.faults += findings(row, now_s, self.release([node], now_s, f"Node {node} is heard again"))
                observed.changes.append(NodeChange(row, now_s, "heard", [node]))
            else:
                now_s = float(arrival_s[row])
                observed.faults += findings(row, now_s, self._link_changed(int(slot[row]), now_s))

    def _expect_rest(self, subject: str, now_s: float) -> None:
        if others := self._members.get(subject):
            others.add(one := others.pop())  # unlike iter(), this stays quick in a set that is being emptied
            if self._beats["due_s"][self._nodes.roster.slot(one)] == math.inf:
                self.expect(self._nodes.roster.slots(list(others)), now_s)

    def _await(self, slots: Array, due_s: Array) -> None:
        self._beats["due_s"][slots] = due_s = heartbeat.next_check(due_s, heartbeat.CHECK_EVERY_S)
        self._state.check_s = min(self._state.check_s, float(due_s.min(initial=math.inf)))

    def _strike_off(self, nodes: Iterable[str]) -> list[str]:
        subjects = set()
        for node in nodes:
            if subject := self._subject_of.pop(node, None):
                subjects.add(subject)
                self._members[subject].remove(node)
                if not self._members[subject]:
                    del self._members[subject]
        return sorted(subjects)

    def _wait_for_any_node(self, watermark_s: float) -> list[Finding]:
        due_s = self._state.began_s + EMPTY_SITE_PATIENCE_S
        if not self._expects_nodes:  # a misspelt or abandoned name
            cleared = self._faults.clear(EMPTY_SITE, watermark_s, "The site is no longer in the configuration")
            return findings(0, watermark_s, cleared)
        if not self._state.began_s or watermark_s <= due_s:
            return []
        raised = self._faults.raise_fault(EMPTY_SITE, "quiet-site", due_s, "No node of this site is sending readings")
        return findings(0, due_s, raised)

    def _overdue(self, now_s: float) -> list[Fault]:
        beats = self._beats
        self._excuse_offline(now_s)
        awaited = np.flatnonzero(beats["due_s"] < math.inf)
        gateway, quiet_s = beats["gateway"][awaited], now_s - beats["heard_s"][awaited]
        missed = quiet_s > 1.5 * beats["interval_s"][awaited]
        # The rest of an outage falls due one patience after its first node is back, and is then no new outage.
        lull_s = beats["patience_s"][awaited] * np.where(beats["silent"][awaited], 1.5, 0.5)
        lull_s[beats["due_s"][awaited] > now_s] = math.inf
        suspects = np.unique(gateway[missed]).tolist()
        if (len(suspects) > 1 or 0 in suspects) and len(_stopped(np.zeros_like(gateway), missed, quiet_s, lull_s)):
            return self._lose(awaited, "quiet-site", now_s, f"any of this site's {len(awaited)} nodes")

        raised = []
        dead = {self._nodes.gateways[number]: number for number in _stopped(gateway, missed, quiet_s, lull_s) if number}
        by_gateway = gateway.argsort() if dead else gateway
        for name, number in sorted(dead.items()):
            slots = awaited[by_gateway[slice(*gateway.searchsorted([number, number + 1], sorter=by_gateway))]]
            raised += self._lose(slots, "dead-gateway", now_s, f"the {len(slots)} nodes behind gateway {name}", name)
        raised += self._lose_names(now_s) + self._count_drops(now_s)
        due = self._due(now_s)
        if len(due) >= MANY:
            return raised + self._lose(np.array(due), "silent-node", now_s, f"{len(due)} nodes")
        for slot in due:
            raised += self._lose(np.array([slot]), "silent-node", now_s, f"node {self._nodes.roster.names[slot]}")
        return raised

    def _excuse_offline(self, now_s: float) -> None:
        """A node under a last will's fault needs no second one, unless it stays silent when that has cleared."""
        if since_s := self._connections.offline_since(now_s):
            beats, names = self._beats, self._nodes.roster.names
            due = np.flatnonzero(beats["due_s"] <= now_s)
            slots = due[beats["heard_s"][due] <= [since_s.get(names[slot], math.nan) + 0.001 for slot in due.tolist()]]
            beats["silent"][slots] = True
            self.expect(slots, now_s)

    def _due(self, now_s: float) -> list[int]:
        return sorted(np.flatnonzero(self._beats["due_s"] <= now_s).tolist(), key=self._nodes.roster.names.__getitem__)

    def _lose_names(self, now_s: float) -> list[Fault]:
        """Where many names are heard only once, one fault stands for all that follow."""
        beats, due = self._beats, np.array(self._due(now_s), int)
        once = due[heartbeat.heard_once(beats[due]) & ~beats["listed"][due]]
        once = once if CHANGING_NAMES in self._members else once[~beats["silent"][once]]
        if not len(once) or (
            CHANGING_NAMES not in self._members
            and len(once) + np.count_nonzero(heartbeat.heard_once(beats) & beats["silent"]) < MANY_NAMES
        ):
            return []
        nodes = [self._nodes.roster.names[slot] for slot in once.tolist()]
        beats["silent"][once], beats["due_s"][once] = True, math.inf
        cleared = self._move(nodes, CHANGING_NAMES, now_s)
        reason = (
            f"Many names, such as {listing(nodes[:3])}, were heard once and not again. A sender may be putting a "
            "new name on each message; retire this fault to forget them"
        )
        return self._faults.raise_fault(CHANGING_NAMES, "changing-names", now_s, reason) + cleared

    def _count_drops(self, now_s: float) -> list[Fault]:
        """A link that keeps dropping is one standing fault, under which its further silences pass untold."""
        raised = []
        for slot in self._due(now_s):
            beat = self._beats[slot]
            if beat["silent"]:
                continue
            within_s = RELAPSE_WITHIN_S if beat["drops"] == DROPS_OF_A_BAD_LINK else heartbeat.STEADY_AFTER_S
            earlier = int(beat["drops"]) if now_s - beat["troubled_s"] < within_s else 0
            beat["drops"], beat["troubled_s"] = min(earlier + 1, DROPS_OF_A_BAD_LINK), now_s
            if beat["unreliable"] or beat["drops"] == DROPS_OF_A_BAD_LINK:
                raised += self._blame_link(slot, now_s, "keeps falling silent, and its room is then not watched")
                beat["silent"] = True
                self._await(np.array([slot]), np.array([now_s + BAD_LINK_PATIENCE_S]))
        return raised

    def _link_changed(self, slot: int, now_s: float) -> list[Fault]:
        beat, node = self._beats[slot], self._nodes.roster.names[slot]
        if beat["unreliable"]:
            beat["unreliable"] = False
            reason = f"Node {node} has reported steadily for a day, every {duration(beat['interval_s'])}"
            return self._faults.clear(f"link\0{node}", now_s, reason)
        pace, settled = duration(beat["gaps_s"].max()), duration(beat["settled_s"])
        return self._blame_link(slot, now_s, f"now reports every {pace}, where it used to every {settled}")

    def _blame_link(self, slot: int, now_s: float, does: str) -> list[Fault]:
        node, self._beats["unreliable"][slot] = self._nodes.roster.names[slot], True
        reason = f"Node {node} {does}; mend its link, or give its interval_s if that is its pace"
        return self._faults.raise_fault(f"link\0{node}", "unreliable-link", now_s, reason, **self._where([slot]))

    def _lose(self, slots: Array, kind: FaultKind, now_s: float, whom: str, gateway: str | None = None) -> list[Fault]:
        beats, where = self._beats, self._where(slots.tolist())
        beats["silent"][slots], beats["due_s"][slots] = True, math.inf
        quiet_s = now_s - max(beats["heard_s"][slots].max(), self._state.began_s)
        reason, subject = (
            f"Nothing has come from {whom} for {duration(quiet_s)}",
            f"{SILENCE}{now_s}\0{where['nodes'][0]}",
        )
        events = self._faults.raise_fault(subject, kind, now_s, reason, gateway=gateway, **where)
        self._quiet_site += [subject] * (kind == "quiet-site")
        return events + self._move(where["nodes"], subject, now_s)

    def _move(self, nodes: list[str], subject: str, now_s: float) -> list[Fault]:
        """Put nodes under a fault, and clear any earlier one that this leaves with none."""
        emptied = [earlier for earlier in self._strike_off(nodes) if earlier not in self._members]
        self._subject_of |= dict.fromkeys(nodes, subject)
        self._members.setdefault(subject, set()).update(nodes)
        reason = "Those of its nodes that are still silent have a new fault"
        return [
            fault for earlier in emptied if earlier != subject for fault in self._faults.clear(earlier, now_s, reason)
        ]

    def _where(self, slots: list[int]) -> dict[str, Any]:
        nodes = sorted(self._nodes.roster.names[slot] for slot in slots)
        rooms, heard_s = sorted({self._nodes.room_of[node] for node in nodes}), self._beats["heard_s"][slots].max()
        one = {"node": nodes[0], "room": rooms[0]} if len(nodes) == 1 else {}
        return {"nodes": nodes, "rooms": rooms, "last_heard": instant(heard_s) if heard_s > 0 else None, **one}


def _stopped(group: Array, missed: Array, quiet_s: Array, lull_s: Array) -> Array:
    """The groups in which one node is overdue, most or many have missed a report, and none has been heard lately."""
    sizes, misses = np.bincount(group), np.bincount(group, missed)
    least_quiet_s, least_lull_s = np.full((2, len(sizes)), math.inf)
    np.minimum.at(least_quiet_s, group, quiet_s)
    np.minimum.at(least_lull_s, group, lull_s.astype(float))
    return np.flatnonzero((misses > np.clip(sizes / 2, 1, MANY - 1)) & (least_quiet_s > least_lull_s))
