"""Carries out people's commands, and tells each sender what became of theirs."""

import math
from typing import Any

from schemas.commands import Acknowledge, Close, Command, Inspect, Maintain, Reset, Retire, Withdraw
from schemas.config.detection import IncidentTiming
from schemas.events import Event, Notice, event_id, instant
from schemas.frames import WARNING
from streams.bounded import remember
from streams.stages.decision.adaptation.teaching import Teaching
from streams.stages.decision.incidents import REMEMBERED, Incident, Incidents
from streams.stages.decision.state import DecisionState
from streams.stages.roster import backlog_of
from streams.stages.wording import duration, sentence


class RefusalError(Exception):
    """A command cannot be applied; the text says why."""


Outcome = tuple[str, dict[str, Any], list[Event]]  # what was done, further fields of the notice, and other events


class CommandHandler:
    def __init__(
        self, site: str, timing: IncidentTiming, state: DecisionState, incidents: Incidents, teaching: Teaching | None
    ) -> None:
        self._site, self._timing, self._incidents, self._teaching = site, timing, incidents, teaching
        self._ledger, self._nodes, self._rooms, self._answers = state.ledger, state.nodes, state.rooms, state.answers

    def answer(self, command: Command, now_s: float, retired: list[str]) -> list[Event]:
        if command.id in self._answers:
            return [self._answers[command.id]]
        try:
            (done, fields, events), applied = self._apply(command, now_s, retired), True
        except RefusalError as refusal:
            (done, fields, events), applied = (str(refusal), {}, []), False
        incident = getattr(command, "incident", None)
        subjects = {"room": getattr(command, "room", None), "node": getattr(command, "node", None)}
        notice = Notice(
            id=event_id(command, instant(now_s)),
            kind="command",
            site=self._site,
            time=instant(now_s),
            reason=sentence(done, command.why if applied else ""),
            command=str(command.__struct_config__.tag),
            command_id=command.id or None,
            applied=applied,
            by=command.by,
            **{**subjects, "details": {"incident": incident} if incident else {}, **fields},
        )
        if command.id:
            remember(self._answers, command.id, notice, REMEMBERED)
        return [*events, notice]

    def next_due_s(self) -> float:
        return min(self._ledger.maintenance_s.values(), default=math.inf)

    def meet_due(self) -> list[Event]:
        """End the maintenance that is first to expire."""
        now_s, room = min((until_s, room) for room, until_s in self._ledger.maintenance_s.items())
        del self._ledger.maintenance_s[room]
        time = instant(now_s)
        reason = f"Maintenance of room {room} has ended"
        ended = Notice(
            id=event_id(self._site, room, "maintenance-ended", time),
            kind="maintenance-ended",
            site=self._site,
            time=time,
            reason=reason,
            room=room,
        )
        incident = self._incidents.open.get(room)
        if incident and incident.burning:
            return [ended, self._incidents.announce_again(incident, now_s, "maintenance is over, and it is not calm")]
        return [ended]

    def _apply(self, command: Command, now_s: float, retired: list[str]) -> Outcome:
        match command:
            case Acknowledge():
                return self._acknowledge(command, now_s)
            case Close():
                return self._close(command, now_s)
            case Maintain():
                return self._maintain(command, now_s)
            case Retire(node=node) if node in retired:
                self._incidents.retire(node, now_s)
                self._nodes.remove(node)
                self._nodes.remove(backlog_of(node))
                return f"node {node} is retired", {}, []
            case Retire(node=node):
                raise RefusalError(f"this site has no node {node}")
            case Withdraw() | Reset() | Inspect():
                return self._reconsider(command)
        raise RefusalError("this worker does not know that command")

    def _reconsider(self, command: Withdraw | Reset | Inspect) -> Outcome:
        if self._teaching is None:
            raise RefusalError("rooms learn nothing while detection.adapt is off")
        if isinstance(command, Withdraw):
            if (room := self._teaching.withdraw(command.incident)) is None:
                raise RefusalError(f"no room has anything left of a verdict on incident {command.incident}")
            return f"room {room} has forgotten what this verdict taught", {"room": room}, []
        self._check_room(command.room)
        if isinstance(command, Reset):
            return self._teaching.reset(command.room), {}, []
        reason, details = self._teaching.inspect(command.room)
        return reason, {"details": details}, []

    def _check_room(self, room: str) -> None:
        if room not in self._rooms:
            raise RefusalError(f"this site has no room {room}: it is not in the configuration or in any reading")

    def _open(self, name: str) -> Incident:
        if (incident := self._incidents.find(name)) is None:
            raise RefusalError(f"this site has no open incident {name}")
        return incident

    def _acknowledge(self, command: Acknowledge, now_s: float) -> Outcome:
        incident = self._open(command.incident)
        if incident.latest.acknowledged:
            return "it was acknowledged already", {"room": incident.latest.room}, []
        event = self._incidents.acknowledge(incident, command.by, command.why, now_s)
        return "the incident is acknowledged", {"room": event.room}, [event]

    def _close(self, command: Close, now_s: float) -> Outcome:
        if command.verdict == "nuisance" and not (command.cause or command.why):
            raise RefusalError("a nuisance needs its cause")
        unjudged = self._ledger.unjudged.pop(command.incident, None)
        incident = Incident(unjudged) if unjudged else self._open(command.incident)
        event = self._incidents.close(incident, command, now_s)
        # The verdict covers a warning that lingers, but the next reading at alarm level raises a new incident.
        backlogs = [name for name in map(backlog_of, event.nodes) if name in self._nodes and not unjudged]
        levels, slots = self._nodes["episode"]["level"], self._nodes.slots([*incident.burning, *backlogs])
        levels[slots] = levels[slots].clip(max=WARNING)
        caution = "it is not calm yet, and a reading at alarm level will raise it again" if incident.burning else ""
        taught = self._teaching.take_verdict(event, command, now_s, was_open=not unjudged) if self._teaching else ""
        return sentence("the incident is closed", caution, taught), {"room": event.room}, [event]

    def _maintain(self, command: Maintain, now_s: float) -> Outcome:
        room, until_s = command.room or "", command.until.timestamp()
        self._check_room(room)
        if until_s - now_s > self._timing.longest_maintenance_s:
            raise RefusalError(f"maintenance can last {duration(self._timing.longest_maintenance_s)} at most")
        if until_s <= now_s and room not in self._ledger.maintenance_s:
            raise RefusalError(f"that time has passed, and room {room} is not under maintenance")
        self._ledger.maintenance_s[room] = max(until_s, now_s)
        until = instant(max(until_s, now_s))
        return f"room {room} is under maintenance until {until:%Y-%m-%d %H:%M} UTC", {"until": until}, []
