"""People's verdicts: closing incidents with one, withdrawing it, and correcting it."""

from typing import NamedTuple

from msgspec.structs import asdict, replace

from schemas.commands import Close, Correct, Withdraw
from schemas.config.sites import Site
from schemas.events import IncidentEvent
from streams.bounded import remember
from streams.stages.decision import episodes
from streams.stages.decision.adaptation.teaching import Teaching
from streams.stages.decision.areas import RefusalError, local_time
from streams.stages.decision.incidents import REMEMBERED, Incidents
from streams.stages.decision.ledger import Incident
from streams.stages.decision.publishing import successor
from streams.stages.decision.state import DecisionState
from streams.stages.roster import backlog_of
from streams.stages.wording import sentence, some

VERDICTS_REMEMBERED = 2000


class Ruling(NamedTuple):
    done: str
    room: str
    events: list[IncidentEvent]


class Verdicts:
    """Each verdict, and each change of one, is a `closed` event: the last one stands."""

    def __init__(self, settings: Site, state: DecisionState, incidents: Incidents, teaching: Teaching | None) -> None:
        self._settings, self._incidents, self._teaching = settings, incidents, teaching
        self._nodes, self._judged, self._unjudged = state.nodes, state.ledger.judged, state.ledger.unjudged

    def open_incident(self, name: str) -> Incident:
        if incident := self._incidents.find(name):
            return incident
        if closed := self._judged.get(name):
            how = f"as {_verdict(closed)} at {local_time(closed.time, self._settings)}"
            raise RefusalError(f"{closed.by} has closed it already, {how}; that verdict can be corrected")
        closed_itself = ": it has closed already" if name in self._unjudged else ""
        raise RefusalError(f"this site has no open incident {name}{closed_itself}")

    def close(self, command: Close, now_s: float) -> Ruling:
        command, name = _with_cause(command), command.incident
        if command.whole_fire and (fire := self._fire_of(name)):
            rulings = [self._close(incident, command, now_s) for incident in fire]
            if len(rulings) == 1:
                return rulings[0]
            caution = _CAUTION if any(incident.burning for incident in fire) else ""
            done = sentence(f"the incidents of rooms {some([each.room for each in rulings])} are closed", caution)
            return Ruling(done, rulings[0].room, [event for each in rulings for event in each.events])
        if name in self._unjudged:
            return self._judge_closed(self._unjudged.pop(name), command, now_s, "closed")
        return self._close(self.open_incident(name), command, now_s)

    def correct(self, command: Correct, now_s: float) -> Ruling:
        name, verdict = command.incident, _with_cause(Close(**asdict(command)))
        if (closed := self._judged.pop(name, None) or self._unjudged.pop(name, None)) is None:
            raise self._no_verdict(name)
        if self._teaching:
            self._teaching.withdraw(name)
        return self._judge_closed(closed, verdict, now_s, "corrected")

    def withdraw(self, command: Withdraw, now_s: float) -> Ruling:
        name = command.incident
        closed, taught = self._judged.pop(name, None), self._teaching.withdraw(name) if self._teaching else None
        forgotten = f"room {taught} has forgotten what it taught" if taught else "it had taught nothing"
        done = sentence("the verdict is withdrawn", forgotten)
        if closed:
            reason = sentence(f"{command.by} has withdrawn the verdict {_verdict(closed)}", command.why)
            signed = {"by": command.by, "verified": command.verified}
            event = successor(closed, closed.id, "closed", now_s, reason, verdict=None, cause=None, **signed)
            remember(self._unjudged, name, event, REMEMBERED)
            return Ruling(done, event.room, [event])
        if taught:  # a lesson outlasts the memory of its incident
            return Ruling(done, taught, [])
        raise self._no_verdict(name)

    def _fire_of(self, name: str) -> list[Incident]:
        incident = self._incidents.find(name)
        if (event := incident.latest if incident else self._judged.get(name) or self._unjudged.get(name)) is None:
            return []
        return [it for it in self._incidents.open.values() if it.latest.origin_incident == event.origin_incident]

    def _close(self, incident: Incident, command: Close, now_s: float) -> Ruling:
        if incident.latest.test:
            raise RefusalError("it is part of a walk test: it closes by itself, or becomes a real alarm if it lasts")
        self._incidents.publisher.take_figures(incident)
        event = self._incidents.close(incident, now_s, now_s, _reason("closed", command), **_fields(command))
        remember(self._judged, event.incident, event, VERDICTS_REMEMBERED)
        names = [name for name in [*incident.burning, *map(backlog_of, incident.nodes)] if name in self._nodes]
        episodes.close(self._nodes["episode"], self._nodes.slots(names))
        taught = self._teaching.take_verdict(event, command, now_s, was_open=True) if self._teaching else ""
        done = sentence("the incident is closed", _CAUTION if incident.burning else "", taught)
        return Ruling(done, event.room, [event])

    def _judge_closed(self, closed: IncidentEvent, command: Close, now_s: float, how: str) -> Ruling:
        event = successor(closed, closed.id, "closed", now_s, _reason(how, command), **_fields(command))
        remember(self._judged, event.incident, event, VERDICTS_REMEMBERED)
        taught = ""
        if self._teaching and not event.test:
            taught = self._teaching.take_verdict(event, command, now_s, was_open=False)
        done = "the incident is closed" if how == "closed" else f"the verdict is now {_verdict(event)}"
        return Ruling(sentence(done, taught), event.room, [event])

    def _no_verdict(self, name: str) -> RefusalError:
        if self._incidents.find(name) or name in self._unjudged:
            return RefusalError(f"incident {name} has no verdict; close it with one")
        return RefusalError(f"incident {name} is not among this site's last {VERDICTS_REMEMBERED:,} with a verdict")


_CAUTION = "it is not calm yet, and a new rise or a reading at alarm level will raise it again"


def _with_cause(command: Close) -> Close:
    cause, why = (text.strip() if _shows(text) else "" for text in (command.cause, command.why))
    if command.verdict == "nuisance" and not (cause or why):
        raise RefusalError("a nuisance needs its cause")
    return replace(command, cause=cause, why=why)


def _shows(text: str) -> bool:
    return any(letter.isprintable() and not letter.isspace() for letter in text)


def _verdict(given: Close | IncidentEvent) -> str:
    return f"{given.verdict} ({given.cause})" if given.cause else str(given.verdict)


def _reason(how: str, command: Close) -> str:
    return sentence(f"{how} by {command.by} {'as' if how == 'closed' else 'to'} {_verdict(command)}", command.why)


def _fields(command: Close) -> dict[str, object]:
    return {"by": command.by, "verified": command.verified, "verdict": command.verdict, "cause": command.cause or None}
