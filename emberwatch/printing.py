"""Events as lines for a terminal."""

import msgspec

from schemas.events import Event, Fault, IncidentEvent, Notice, Reject
from schemas.risk import RiskGrade


def show(event: Event, as_json: bool) -> None:
    print(msgspec.json.encode(event).decode() if as_json else describe(event))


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


def printable(text: str) -> str:
    r"""Names come from sensors, and must not be able to move the cursor or forge a line.

    >>> print(printable("stock\x1b[2J\n7"))
    stock\x1b[2J\n7
    """
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
