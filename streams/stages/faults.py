"""The faults that stand at one site. Each is raised once and cleared once."""

from typing import Any

import msgspec

from schemas.events import Fault, FaultKind, event_id, instant
from schemas.frames import Finding
from streams.bounded import remember

REMEMBERED = 2000


class OpenFaults(msgspec.Struct):
    site: str
    by_subject: dict[str, Fault] = {}
    last_cleared: dict[str, str] = {}  # by subject: a node's clock may give the same time twice, but never the same id

    def raise_fault(self, subject: str, kind: FaultKind, time_s: float, reason: str, **where: Any) -> list[Fault]:
        """The event that raises it, or none if the subject has a fault already."""
        if subject in self.by_subject:
            return []
        name = event_id(self.site, subject, kind, instant(time_s), self.last_cleared.pop(subject, None))
        fault = Fault(
            id=event_id(name, "raised"),
            fault=name,
            change="raised",
            kind=kind,
            site=self.site,
            time=instant(time_s),
            reason=reason,
            **where,
        )
        self.by_subject[subject] = fault
        return [fault]

    def clear(self, subject: str, time_s: float, reason: str) -> list[Fault]:
        """The event that clears it, or none if the subject has no fault."""
        if (fault := self.by_subject.pop(subject, None)) is None:
            return []
        remember(self.last_cleared, subject, fault.fault, REMEMBERED)
        cleared = {"id": event_id(fault.fault, "cleared"), "change": "cleared", "time": instant(time_s)}
        return [msgspec.structs.replace(fault, **cleared, reason=reason)]


def findings(before_row: int, arrival_s: float, faults: list[Fault]) -> list[Finding]:
    return [Finding(before_row, arrival_s, fault) for fault in faults]
