"""Events as lines for a terminal."""

import re
from collections.abc import Sequence

import msgspec

from schemas.channels import FIRE_SIGNALS
from schemas.events import Event, Fault, IncidentEvent, Notice, Reject
from schemas.names import printable
from schemas.risk import RiskGrade

_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # JSON allows them, but terminals obey them


def json_line(record: object) -> str:
    r"""
    >>> print(json_line("é\x1b[2J\x9b2J"))
    "é\u001b[2J\u009b2J"
    """
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(record).decode())


def show(event: Event, as_json: bool) -> None:
    print(json_line(event) if as_json else describe(event))


def describe(event: Event) -> str:
    notes: list[str] = []
    match event:
        case IncidentEvent():
            marks = "".join(f", {mark}" for mark in ("late", "maintenance", "test") if getattr(event, mark))
            material = f", {event.material}" if event.material else ""
            head = f"{event.level.upper()} {event.change} ({event.fire}{material}{marks})"
            place = _place([event.storey], [event.zone], event.label)
            line, notes = f"{head} {event.site}/{event.room}{place} [{event.incident}]", _incident_notes(event)
        case Fault():
            line = f"FAULT {event.change} ({event.kind}) {event.site}{_place(event.storeys, event.zones, event.label)}"
            notes = [f"Directions: {event.directions}"] if event.directions and event.change == "raised" else []
        case Notice():
            line = f"{'REFUSED' if event.applied is False else 'NOTICE'} {event.site}"
        case RiskGrade():
            line = f"RISK {event.grade or 'ungraded'} {event.site} {event.date}"
        case Reject():
            line = f"REJECTED {event.source}"
    return printable(f"{event.time:%Y-%m-%d %H:%M:%S}Z  {line}: {'. '.join([event.reason, *notes])}")


def _place(storeys: Sequence[str | None], zones: Sequence[str | None], label: str | None) -> str:
    named = {"storey": storeys, "zone": zones}
    parts = [f"{kind} {'/'.join(filter(None, names))}" for kind, names in named.items() if any(names)]
    return f" ({', '.join(filter(None, [*parts, label]))})" if parts or label else ""


def _incident_notes(event: IncidentEvent) -> list[str]:
    present, peaks = [], []
    for signal in FIRE_SIGNALS:
        channel = signal.described
        value, peak = event.readings.get(channel.name), event.peaks.get(channel.name)
        if value is not None:
            present.append(f"{channel.label} {channel.said(value)}")
        if peak and (value is None or peak.value - value >= signal.notable_rise):
            peaks.append(f"{channel.label} {channel.said(peak.value)} at {peak.time:%H:%M:%S}Z")
    notes = []
    if present and event.readings_time and event.by:  # any other event gives them in its reason
        notes.append(f"At {event.readings_time:%H:%M:%S}Z: {', '.join(present)}")
    if peaks:
        notes.append(f"Peak: {', '.join(peaks)}")
    if event.origin_incident not in (None, event.incident):
        notes.append(f"Origin: {event.origin_room} [{event.origin_incident}]")
    if event.directions and event.change not in ("subsided", "closed"):
        notes.append(f"Directions: {event.directions}")
    return notes
