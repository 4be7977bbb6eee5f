"""Carries out people's commands, and tells each sender what became of theirs."""

from collections.abc import Sequence
from typing import Any

from schemas import commands
from schemas.commands import Command
from schemas.config.settings import Config
from schemas.events import Event, Notice, instant
from schemas.frames import Observed
from streams.bounded import remember
from streams.stages.decision.adaptation.stage import Adaptation
from streams.stages.decision.areas import RefusalError, check_room
from streams.stages.decision.forgetting import forget
from streams.stages.decision.incidents import REMEMBERED, Incidents
from streams.stages.decision.maintenance import Maintenance
from streams.stages.decision.state import DecisionState
from streams.stages.decision.verdicts import Ruling, Verdicts
from streams.stages.decision.walk_tests import WalkTests
from streams.stages.wording import sentence, some

MOST_NAMED = 1000  # nodes or rooms in a notice
Outcome = tuple[str, dict[str, Any], Sequence[Event]]  # what was done, further fields of the notice, and other events


class CommandHandler:
    """Hands each command to the part that it concerns. A repeat gets the first answer again."""

    def __init__(
        self, site: str, config: Config, state: DecisionState, incidents: Incidents, adaptation: Adaptation | None
    ) -> None:
        self._site, self._state, self._incidents, self._adaptation = site, state, incidents, adaptation
        self._settings = config.site(site)
        self._verdicts = Verdicts(self._settings, state, incidents, adaptation.teaching if adaptation else None)
        self.maintenance = Maintenance(site, config, state, incidents)
        self.walk_tests = WalkTests(site, config, state, incidents)

    def answer(self, command: Command, now_s: float, observed: Observed) -> list[Event]:
        answers = self._state.answers
        if command.id in answers:
            return [answers[command.id]]
        try:
            (done, fields, events), applied = self._apply(command, now_s, observed), True
        except RefusalError as refusal:
            (done, fields, events), applied = (str(refusal), {}, []), False
        incident = getattr(command, "incident", None)
        subjects = {"room": getattr(command, "room", None), "node": getattr(command, "node", None)}
        notice = Notice(
            id=self._state.ledger.notice_id(command, instant(now_s)),
            kind="command",
            site=self._site,
            time=instant(now_s),
            reason=sentence(done, command.why.strip() if applied else ""),
            command=str(command.__struct_config__.tag),
            command_id=command.id or None,
            applied=applied,
            by=command.by,
            verified=command.verified,
            **{**subjects, "details": {"incident": incident} if incident else {}, **fields},
        )
        if command.id:
            remember(answers, command.id, notice, REMEMBERED)
        return [*events, notice]

    def _apply(self, command: Command, now_s: float, observed: Observed) -> Outcome:
        match command:
            case commands.Acknowledge():
                return self._acknowledge(command, now_s)
            case commands.Close():
                return _outcome(self._verdicts.close(command, now_s))
            case commands.Correct():
                return _outcome(self._verdicts.correct(command, now_s))
            case commands.Withdraw():
                return _outcome(self._verdicts.withdraw(command, now_s))
            case commands.Maintain():
                return *self.maintenance.apply(command, now_s), []
            case commands.StartWalkTest():
                return *self.walk_tests.start(command, now_s, observed.room_of), []
            case commands.EndWalkTest():
                return self.walk_tests.end(command, now_s)
            case commands.Retire():
                return self._retire(command, now_s, observed)
            case _:
                return self._ask_room(command, now_s)

    def _acknowledge(self, command: commands.Acknowledge, now_s: float) -> Outcome:
        incident = self._verdicts.open_incident(command.incident)
        if incident.latest.acknowledged:
            return "it was acknowledged already", {"room": incident.latest.room}, []
        reason, worse = sentence(f"acknowledged by {command.by}", command.why.strip()), incident.worse
        event = self._incidents.publisher.acknowledge(incident, now_s, reason, by=command.by, verified=command.verified)
        return sentence("the incident is acknowledged", *worse), {"room": event.room}, [event]

    def _retire(self, command: commands.Retire, now_s: float, observed: Observed) -> Outcome:
        if (removal := next((it for it in observed.removals if it.command == command), None)) is None:
            named = {
                "node": command.node,
                "room": command.room,
                "silent node behind gateway": command.gateway,
                "node to retire under fault": command.fault,
            }
            raise RefusalError(next(f"this site has no {kind} {name}" for kind, name in named.items() if name))
        nodes, rooms = removal.nodes, removal.rooms
        events = self.walk_tests.lose(nodes, now_s, "was retired")
        forget(removal, now_s, self._state, self._incidents, self._settings)
        kind, names = ("node", nodes) if nodes else ("room", rooms)
        done = f"{kind} {names[0]} is retired" if len(names) == 1 else f"{kind}s {some(names)} are retired"
        return done, {"details": {"nodes": nodes[:MOST_NAMED], "rooms": rooms[:MOST_NAMED]}}, events

    def _ask_room(self, command: commands.Reset | commands.Inspect, now_s: float) -> Outcome:
        if self._adaptation is None:
            raise RefusalError("rooms learn nothing while detection.adapt is off")
        check_room(command.room, self._state.rooms)
        if isinstance(command, commands.Reset):
            return self._adaptation.reset(command.room), {}, []
        reason, details = self._adaptation.inspect(command.room, now_s)
        return reason, {"details": details}, []


def _outcome(ruling: Ruling) -> Outcome:
    return ruling.done, {"room": ruling.room}, ruling.events
