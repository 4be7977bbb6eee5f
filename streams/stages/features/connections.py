"""Nodes and gateways that are known to be offline, as from an MQTT last will, before any report is missed."""

import sys

import numpy as np

from schemas.events import Fault
from schemas.flags import ONLINE, Flag
from schemas.frames import Finding, Readings
from streams.stages.faults import OpenFaults, findings
from streams.stages.features.nodes import Nodes

OFFLINE = "offline\0"  # begins the subjects of these faults

Heard = dict[str, tuple[int, str, str]]  # by node: its first row in this frame, with that row's room and gateway
_UNHEARD = sys.maxsize, "", ""


class Connections:
    """Takes the rows that tell of a connection out of a frame. They are no sign of life, and name no new node."""

    def __init__(self, nodes: Nodes, faults: OpenFaults) -> None:
        self._nodes, self._faults = nodes, faults
        self._subjects = {subject for subject in faults.by_subject if subject.startswith(OFFLINE)}
        self._offline = {faults.by_subject[subject].node for subject in self._subjects}
        self._offline.discard(None)
        self._ended: list[tuple[float, Fault]] = []  # in this frame: when, and the fault as it was raised

    def offline_since(self, now_s: float) -> dict[str, float]:
        """The nodes that one of these faults stood for at a moment of this frame."""
        self._subjects = set(filter(self._faults.by_subject.__contains__, self._subjects))  # retiring clears them too
        faults = [self._faults.by_subject[subject] for subject in self._subjects]
        faults += [fault for ended_s, fault in self._ended if ended_s > now_s]
        since = sorted((fault.time.timestamp(), node) for fault in faults for node in fault.nodes)
        return {node: since_s for since_s, node in since if since_s <= now_s}

    def follow(self, readings: Readings) -> tuple[Readings, list[Finding]]:
        flags, self._ended = readings.flags, []
        if not self._offline and not (flags and flags.having("offline", "gateway-offline").any()):
            return readings, []
        tells = flags.having("offline", "gateway-offline") if flags else np.zeros(len(readings), bool)
        tells &= np.isnan(readings.values).all(axis=1)
        named = self._offline | {readings.senders[sender][0] for sender in readings.sender[tells].tolist()}
        is_named = np.array([node in named for node, _, _ in readings.senders], bool)[readings.sender]
        heard: Heard = {}
        others = np.flatnonzero(~tells if tells.any() else [])
        for sender, first in zip(*np.unique(readings.sender[others], return_index=True), strict=True):
            node, room, gateway = readings.senders[sender]
            heard[node] = min(heard.get(node, _UNHEARD), (int(others[first]), room, gateway))
        found: list[Finding] = []
        for row in np.flatnonzero(is_named).tolist():
            node, now_s = readings.senders[readings.sender[row]][0], float(readings.arrival_s[row])
            if flags and tells[row]:
                for flag in flags.sets[flags.code[row]]:
                    tell = self._of_gateway if flag.kind == "gateway-offline" else self._of_node
                    found += findings(row, now_s, tell(node, flag, heard, row, now_s))
            elif node in self._offline:
                found += findings(row, now_s, self._back(node, now_s))
        return readings.take(~tells) if tells.any() else readings, found

    def _of_node(self, node: str, flag: Flag, heard: Heard, row: int, now_s: float) -> list[Fault]:
        if flag.value == ONLINE:
            return self._back(node, now_s)
        is_known = node in self._nodes.room_of or heard.get(node, _UNHEARD)[0] < row
        if not is_known:  # a lamp or a plug on the same broker
            return []
        self._offline.add(node)
        room = self._nodes.room_of.get(node) or heard[node][1] or node
        where = {"node": node, "room": room, "nodes": [node], "rooms": [room]}
        reason = f"Node {node} is offline, as {flag.key} says"
        self._subjects.add(subject := f"{OFFLINE}{node}")
        return self._faults.raise_fault(subject, "silent-node", now_s, reason, **where)

    def _back(self, node: str, now_s: float) -> list[Fault]:
        self._offline.discard(node)
        return self._clear(f"{OFFLINE}{node}", now_s, f"Node {node} is online again")

    def _clear(self, subject: str, now_s: float, reason: str) -> list[Fault]:
        if fault := self._faults.by_subject.get(subject):
            self._ended.append((now_s, fault))
            self._subjects.discard(subject)
        return self._faults.clear(subject, now_s, reason)

    def _of_gateway(self, gateway: str, flag: Flag, heard: Heard, row: int, now_s: float) -> list[Fault]:
        subject = f"{OFFLINE}{gateway}\0{flag.key}"
        if flag.value == ONLINE:
            return self._clear(subject, now_s, f"Gateway {gateway} is online again: {flag.key}")
        rooms = {node: self._nodes.room_of[node] for node in self._nodes.behind(gateway)}
        for node, (first, room, named) in heard.items():
            if named == gateway and first < row:
                rooms.setdefault(node, self._nodes.room_of.get(node) or room or node)
        where = {"gateway": gateway, "nodes": sorted(rooms), "rooms": sorted(set(rooms.values()))}
        reason = f"Nothing can come through gateway {gateway}: {flag.key} is {flag.value or 'offline'}"
        self._subjects.add(subject)
        return self._faults.raise_fault(subject, "dead-gateway", now_s, reason, **where)
