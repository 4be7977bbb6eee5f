"""Events as lines for a terminal."""

import msgspec

from schemas.events import Event, Fault, IncidentEvent, Notice, Reject
from schemas.names import printable
from schemas.risk import RiskGrade


def json_line(record: object) -> str:
    return msgspec.json.encode(record).decode()


def show(event: Event, as_json: bool) -> None:
    print(json_line(event) if as_json else describe(event))


def describe(event: Event) -> str:
    match event:
        case IncidentEvent():
            marks = "".join(f", {mark}" for mark in ("late", "maintenance") if getattr(event, mark))
            material = f", {event.material}" if event.material else ""
            head = f"{event.level.upper()} {event.change} ({event.fire}{material}{marks})"
            line = f"{head} {event.site}/{event.room} [{event.incident}]"
        case Fault():
            line = f"FAULT {event.change} ({event.kind}) {event.site}"
        case Notice():
            line = f"{'REFUSED' if event.applied is False else 'NOTICE'} {event.site}"
        case RiskGrade():
            line = f"RISK {event.grade or 'ungraded'} {event.site} {event.date}"
        case Reject():
            line = f"REJECTED {event.source}"
    return printable(f"{event.time:%Y-%m-%d %H:%M:%S}Z  {line}: {event.reason}")
