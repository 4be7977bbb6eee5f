"""Line protocol. Readings are formatted a whole line at a time, several times faster than with the client's Point."""

import re
from collections import defaultdict
from datetime import UTC, datetime, time
from functools import lru_cache
from math import isfinite

import numpy as np
from msgspec.structs import asdict

from schemas.channels import CHANNELS
from schemas.config.sites import Site
from schemas.events import Fault, IncidentEvent, Masses, onset_of
from schemas.frames import Beliefs
from schemas.packing import Array
from schemas.risk import RiskGrade

_ANY_SITE = Site()
_MASSES = Masses.__struct_fields__
_PICTURES = {code: chr(0x2400 + code) for code in range(32)}  # a line feed would end the line: it becomes ␊
_IN_TAG = str.maketrans(_PICTURES | {ord(mark): f"\\{mark}" for mark in ", ="})
_IN_TEXT = str.maketrans(_PICTURES | {ord(mark): f"\\{mark}" for mark in '"\\'})
# InfluxDB has no escape for a backslash in a tag, so one that would swallow the next mark becomes a full-width one.
_SWALLOWING = re.compile(r'\\(?=[\\, ="]|\Z)')


def reading_lines(frames: list[Beliefs], sites: dict[str, Site]) -> list[str]:
    """For each row, a `reading` with the channels that it has and a `belief`. `sites` give storeys and zones."""
    alike = defaultdict(list)
    for frame in frames:
        if len(frame):
            alike[tuple(frame.evidence)].append(frame)
    return [line for sources, group in alike.items() for line in _rows(group, sources, sites)]


def event_line(event: IncidentEvent | Fault | RiskGrade) -> str:
    """The tags tell apart any two events of one instant, so only a repeat overwrites a point."""
    match event:
        case IncidentEvent():
            tags = _picked(event, "site storey zone room node change level")
            fields = _picked(event, "id incident fire reason acknowledged subsided floor late maintenance model")
            fields |= _picked(event, "material material_confidence by verdict cause origin_room origin_incident test")
            fields["onset"] = onset_of(event)
            fields |= asdict(event.masses) if event.masses else {}
            fields |= {name: event.readings.get(name) for name in CHANNELS}
            fields |= {"open": event.change != "closed", "nodes": event.node_count or len(event.nodes)}
            return _line("incident", tags, fields, event.time)
        case Fault():
            tags = _picked(event, "site room node channel gateway kind change recipient")
            tags |= {"storey": ", ".join(event.storeys), "zone": ", ".join(event.zones)}
            fields = _picked(event, "id fault reason maintenance")
            fields |= {"open": event.change == "raised", "nodes": len(event.nodes)}
            return _line("fault", tags, fields, event.time)
        case RiskGrade():
            # One point a day, which each revision overwrites. A field cannot be removed, hence `graded`.
            fields = _picked(event, "id grade model_grade rules_grade score final revision reason") | {
                "graded": event.grade is not None
            }
            return _line("risk_grade", _picked(event, "site"), fields, datetime.combine(event.date, time(), UTC))


def _rows(frames: list[Beliefs], sources: tuple[str, ...], sites: dict[str, Site]) -> list[str]:
    tags = []
    for frame in frames:
        names, rooms, described = frame.nodes, frame.rooms, sites.get(frame.site, _ANY_SITE).room
        for node in frame.node.tolist():
            room = described(rooms[node])
            tags.append(_node_tags(frame.site, room.storey, room.zone, rooms[node], names[node]))
    series = np.array(tags, object)
    time_ms = np.rint(np.concatenate([frame.time_s for frame in frames]) * 1000)
    values = np.concatenate([frame.values for frame in frames])
    beliefs = np.column_stack(
        [
            np.concatenate([frame.level for frame in frames]),
            np.concatenate([frame.fused for frame in frames]),
            *(np.concatenate([frame.evidence[source] for frame in frames]) for source in sources),
        ]
    )
    prefixes = ["", *(f"{source.replace('-', '_')}_" for source in sources)]
    belief_fields = ["level=%di", *(f"{prefix}{mass}=%.4f" for prefix in prefixes for mass in _MASSES)]
    return [
        *_format("reading", series, [f"{name}=%.7g" for name in CHANNELS], values, time_ms),
        *_format("belief", series, belief_fields, beliefs, time_ms),
    ]


def _format(measurement: str, series: Array, fields: list[str], numbers: Array, time_ms: Array) -> list[str]:
    """Rows that have the same fields share one template."""
    present = np.isfinite(numbers)
    pattern = present @ (1 << np.arange(len(fields)))
    lines = []
    for kind in np.unique(pattern[pattern > 0]):
        rows = np.flatnonzero(pattern == kind)
        columns = np.flatnonzero(present[rows[0]])
        template = f"{measurement}%s {','.join(fields[column] for column in columns)} %d"
        cells = zip(series[rows], *numbers[np.ix_(rows, columns)].T.tolist(), time_ms[rows].tolist(), strict=True)
        lines += [template % row for row in cells]
    return lines


@lru_cache(maxsize=1 << 18)
def _node_tags(site: str, storey: str | None, zone: str | None, room: str, node: str) -> str:
    return _tags({"site": site, "storey": storey, "zone": zone, "room": room, "node": node})


def _tags(tags: dict[str, object]) -> str:
    r"""
    >>> print(_tags({"site": "a=b, c", "room": None, "node": "n\n1"}))
    ,node=n␊1,site=a\=b\,\ c
    """
    texts = ((key, _SWALLOWING.sub("\uff3c", str(value))) for key, value in sorted(tags.items()) if value)
    return "".join(f",{key}={text.translate(_IN_TAG)}" for key, text in texts)


def _line(measurement: str, tags: dict[str, object], fields: dict[str, object], moment: datetime) -> str:
    written = ",".join(f"{key}={text}" for key, value in fields.items() if (text := _field(value)))
    return f"{measurement}{_tags(tags)} {written} {round(moment.timestamp() * 1000)}"


def _field(value: object) -> str | None:
    match value:
        case bool():
            return "true" if value else "false"
        case int():
            return f"{value}i"
        case float() if isfinite(value):
            return repr(value)
        case str():
            return f'"{value.translate(_IN_TEXT)}"'
    return None


def _picked(event: object, names: str) -> dict[str, object]:
    return {name: getattr(event, name) for name in names.split()}
