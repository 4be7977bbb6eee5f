"""Follows what devices say of themselves: their alarm bits, their test button, their own faults."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from schemas.channels import CHANNELS, DEVICE_ALARM
from schemas.events import Fault, FaultKind
from schemas.flags import MOST_FLAGS, Flag, FlagKind, Flags, FlagSet
from schemas.frames import Finding
from schemas.packing import Array
from schemas.times import DAY_S
from streams.stages.faults import OpenFaults, findings
from streams.stages.roster import backlog_of

TEST_S = 60.0  # the longest that a test bit can hold back the alarm beside it
HELD_S = 3600.0  # many devices report a bit only when it changes, but one that is never cleared must not blind its node
_SET_KINDS: tuple[FlagKind, ...] = ("alarm", "doubt", "test", "fault", "low-battery", "misnamed")
_FAULT_KINDS: dict[FlagKind, FaultKind] = {
    "fault": "device-fault",
    "low-battery": "low-battery",
    "misnamed": "misnamed-channel",
}
_OWN_ALARM, _OWN_CLEAR = Flag("device_alarm", "alarm"), Flag("device_alarm", "clear")


class SetFlag(msgspec.Struct):
    """A flag that its key has not taken back. Times are on the node's steady clock."""

    flag: Flag
    since_s: float
    said_s: float
    is_harmless: bool = False  # a misnamed key, whose channel comes under another name


SetFlags = dict[str, list[SetFlag]]  # by node


class FlaggedRows(NamedTuple):
    """A frame's rows without the copies."""

    nodes: list[str]
    rooms: list[str]
    sender: Array
    time_s: Array
    steady_s: Array
    arrival_s: Array
    backlog: Array
    values: Array
    flags: Flags | None


class DeviceFlags:
    """Each key of a device stands by itself, so a clear CO bit does not take back a set smoke bit."""

    def __init__(self, set_flags: SetFlags, faults: OpenFaults) -> None:
        self._set, self._faults = set_flags, faults

    def follow(self, rows: FlaggedRows) -> tuple[Array, dict[int, str], list[Finding]]:
        """The values with the device's alarm as it now stands, the rows that must warn, and the faults."""
        if not len(involved := self._involved(rows)):
            return rows.values, {}, []
        values, doubts, found = rows.values.copy(), {}, []
        for row in involved.tolist():
            sender, now_s = rows.sender[row], float(rows.steady_s[row])
            node, flags = rows.nodes[sender], rows.flags.sets[rows.flags.code[row]] if rows.flags else ()
            name = backlog_of(node) if rows.backlog[row] else node
            before, sent = self._set.pop(name, []), float(values[row, DEVICE_ALARM])
            standing = _updated(before, _with_own_alarm(flags, sent), values[row], now_s)
            if standing:
                self._set[name] = standing
            values[row, DEVICE_ALARM], doubt = _device_alarm(before, standing, sent, now_s)
            if doubt:
                doubts[row] = doubt
            if not rows.backlog[row]:
                faults = self._report(node, rows.rooms[sender], before, standing, float(rows.time_s[row]))
                found += findings(row, float(rows.arrival_s[row]), faults)
        return values, doubts, found

    def defer(self, fault: Fault) -> bool:
        """Take back a fault that has not been told yet, so that the node's next report raises it. Alarms stay."""
        if fault.change == "cleared" or not fault.node:
            return False
        self._faults.by_subject.pop(f"{fault.kind}\0{fault.node}", None)
        if kept := [each for each in self._set.pop(fault.node, []) if each.flag.kind not in _FAULT_KINDS]:
            self._set[fault.node] = kept
        return True

    def forget(self, node: str) -> None:
        for name in (node, backlog_of(node)):
            self._set.pop(name, None)

    def _involved(self, rows: FlaggedRows) -> Array:
        """The rows of the few nodes that have something set."""
        is_set = np.abs(rows.values[:, DEVICE_ALARM]) > 0
        if rows.flags:
            is_set |= rows.flags.having(*_SET_KINDS)
        if not self._set and not is_set.any():
            return np.empty(0, int)
        new = {rows.nodes[sender] for sender in np.unique(rows.sender[is_set]).tolist()}
        senders = np.array([node in new or node in self._set for node in rows.nodes], bool)
        return np.flatnonzero(senders[rows.sender] | rows.backlog)

    def _report(self, node: str, room: str, before: list[SetFlag], now: list[SetFlag], time_s: float) -> list[Fault]:
        """One fault of a kind for a node, however many of its keys tell of it."""
        had, has, faults = _by_fault(before), _by_fault(now), []
        for kind in [kind for kind in had if kind not in has]:
            said = "battery is no longer low" if kind == "low-battery" else f"{had[kind][0].key!r} is no longer a fault"
            faults += self._faults.clear(f"{kind}\0{node}", time_s, f"At node {node}, {said}")
        for kind in [kind for kind in has if kind not in had]:
            reason = f"Node {node} {', and '.join(map(_complaint, has[kind][:5]))}"
            channel = has[kind][0].value if kind == "misnamed-channel" else None
            where = {"node": node, "room": room, "channel": channel, "nodes": [node], "rooms": [room]}
            faults += self._faults.raise_fault(f"{kind}\0{node}", kind, time_s, reason, **where)
        return faults


def _with_own_alarm(flags: FlagSet, sent: float) -> FlagSet:
    """A bare `device_alarm` comes with no flag, and is one more key."""
    if sent == 1 and all(flag.kind != "alarm" for flag in flags):
        return *flags, _OWN_ALARM
    return (_OWN_CLEAR,) if sent == 0 and not flags else flags


def _updated(before: list[SetFlag], flags: FlagSet, values: Array, now_s: float) -> list[SetFlag]:
    known = {(old.flag.key, old.flag.kind): old for old in before}
    flags = tuple(flag for flag in flags if flag.kind != "doubt" or (flag.key, "alarm") not in known)  # no all-clear
    keys, cleared = {flag.key for flag in flags}, {flag.key for flag in flags if flag.kind != "fault"}
    standing = [
        old
        for old in before  # a detector that fails in alarm has not seen the fire end
        if old.flag.key not in (cleared if old.flag.kind == "alarm" else keys)
        and now_s - old.said_s <= _lasts_s(old.flag)
    ]
    for flag in flags:
        if flag.kind in _SET_KINDS:
            old = known.get((flag.key, flag.kind)) or SetFlag(flag, now_s, now_s)
            standing.append(SetFlag(flag, old.since_s, now_s, old.is_harmless))
    return [
        msgspec.structs.replace(each, is_harmless=True) if _is_measured(each.flag, values) else each
        for each in standing[-MOST_FLAGS:]
    ]


def _lasts_s(flag: Flag) -> float:
    return HELD_S if flag.kind in ("alarm", "doubt") else DAY_S if flag.kind == "misnamed" else np.inf


def _is_measured(flag: Flag, values: Array) -> bool:
    return flag.kind == "misnamed" and flag.value in CHANNELS and not np.isnan(values[CHANNELS.index(flag.value)])


def _device_alarm(before: list[SetFlag], standing: list[SetFlag], sent: float, now_s: float) -> tuple[float, str]:
    """The row's value, and why it warns if it does."""
    if alarms := list(_of_kind(standing, "alarm")):
        # Pressed after the alarm began, the button hushes a real one. Set for long, the bit is stuck.
        began_s = min(alarm.since_s for alarm in alarms)
        tests = [test for test in _of_kind(standing, "test") if now_s - TEST_S <= test.since_s <= began_s]
        if not tests:
            return 1.0, ""
        return 0.0, f"the device's own alarm is on, but {tests[0].flag.key!r} says that it is being tested"
    if np.isnan(sent) and any(_of_kind(before, "alarm")):
        sent = 0.0
    if doubt := next(_of_kind(standing, "doubt"), None):
        return sent, f"{doubt.flag.key!r} is {doubt.flag.value}, which may be a fire alarm"
    is_odd = sent < 0 or 1 < sent < np.inf
    return sent, f"the device's own alarm is {sent:g}, which is neither on nor off" if is_odd else ""


def _of_kind(standing: list[SetFlag], kind: FlagKind) -> Iterator[SetFlag]:
    return (each for each in standing if each.flag.kind == kind)


def _by_fault(standing: list[SetFlag]) -> dict[FaultKind, list[Flag]]:
    by_fault = defaultdict(list)
    for each in standing:
        if each.flag.kind in _FAULT_KINDS and not each.is_harmless:
            by_fault[_FAULT_KINDS[each.flag.kind]].append(each.flag)
    return by_fault


def _complaint(flag: Flag) -> str:
    if flag.kind == "misnamed":
        return f"sends {flag.key!r}, which is not read; if it is {flag.value}, rename or map it, or else ignore it"
    if flag.kind == "low-battery":
        return "says that its battery is low"
    return f"reports a fault of its own: {flag.key!r} is {flag.value}"
