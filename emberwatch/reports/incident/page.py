"""A fire's record as a page."""

from collections.abc import Iterator

import numpy as np

from emberwatch.reports.incident.figures import FireRecord, RoomFire, Signals
from emberwatch.reports.incident.plans import drawings
from emberwatch.reports.page import LINES, Chart, Clock, Mark, Table, panel, render, table
from schemas.channels import CHANNELS, DESCRIBED
from schemas.config.sites import Site
from schemas.events import Masses
from schemas.traces import BEFORE_S
from streams.stages.wording import sentence

MOST_CHARTS = 60  # --json has every node's signals
_CLOCK = "%H:%M:%S"


def incident_page(record: FireRecord, site: Site) -> str:
    clock = Clock(record.time_zone)
    charts = [chart for room in record.rooms for chart in _charts(room, record.signals, clock)]
    return render(
        "incident",
        record=record,
        figures=_headline(record, clock),
        drawings=drawings(site, record.rooms),
        tables=[_spread(record, clock), _timeline(record, clock), _conditions(record, clock), _evidence(record, clock)],
        charts=charts[:MOST_CHARTS],
        more_charts=max(len(charts) - MOST_CHARTS, 0),
    )


def _headline(record: FireRecord, clock: Clock) -> list[tuple[str, str, str]]:
    origin, alarmed = record.rooms[0], min(filter(None, (room.alarmed for room in record.rooms)), default=None)
    called = alarmed or origin.raised
    answer = next((step for step in record.timeline if step.what in ("acknowledged", "closed") and step.who), None)
    answered = answer and f"{_minutes((answer.time - called).total_seconds())} min"
    where = ", ".join(f"{part} {name}" for part, name in (("storey", origin.storey), ("zone", origin.zone)) if name)
    return [
        ("First seen in", origin.room, where),
        ("First seen at", clock(origin.raised, _CLOCK), clock(origin.raised, "%Y-%m-%d %Z")),
        ("Alarm at", clock(alarmed, _CLOCK) or "none", "" if origin.fire == "unknown" else origin.fire),
        ("Answered after", answered or "never", f"by {answer.who}" if answer else ""),
        ("Rooms reached", str(len({room.room for room in record.rooms})), ""),
        ("Verdict", origin.verdict or ("none" if origin.closed else "still open"), origin.cause or ""),
    ]


def _spread(record: FireRecord, clock: Clock) -> Table:
    rows = [
        (
            number,
            it.room,
            it.storey,
            it.zone,
            _minutes(it.delay_s) if it.delay_s > 0 else "",
            clock(it.alarmed, _CLOCK) or "warning only",
            ", ".join(filter(None, [it.fire, it.material])),
            ", ".join(DESCRIBED[CHANNELS.index(name)].said(peak.value) for name, peak in it.peaks.items()),
            it.verdict,
        )
        for number, it in enumerate(record.rooms, 1)
    ]
    note = "Where sensors first saw it, which need not be where it began."
    return table("Spread", note, " | room | storey | zone | min later | alarm | kind | peaks | verdict", rows)


def _minutes(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(max(seconds, 0)), 60))


def _timeline(record: FireRecord, clock: Clock) -> Table:
    day = clock(record.rooms[0].raised, "%Y-%m-%d ")
    rows = [
        (
            clock(it.time).removeprefix(day),
            it.room,
            f"{it.level} {it.what}" if it.level else it.what,
            it.who and it.who + (" (signed in)" if it.verified else ""),
            it.reason,
        )
        for it in record.timeline
    ]
    note = "A name that is not marked as signed in is as its sender gave it."
    return table("Who was told, and who did what", note, "time | room | what | who | ", rows)


def _conditions(record: FireRecord, clock: Clock) -> Table:
    rows = [
        (it.kind, "yes" if it.in_these_rooms else "no", clock(it.start), clock(it.end) or "still", it.reason)
        for it in record.conditions
    ]
    return table("Faults, maintenance and tests at the time", "", "kind | these rooms | from | until | ", rows)


def _evidence(record: FireRecord, clock: Clock) -> Table:
    def belief(masses: Masses | None) -> str:
        return f"{masses.flaming + masses.smoldering:.2f}" if masses else ""

    sources = list(dict.fromkeys(source for it in record.decisions for source in it.evidence))
    rows = [
        (
            clock(it.time, _CLOCK),
            it.node,
            it.level,
            *(belief(it.evidence.get(source)) for source in sources),
            belief(it.fused),
            sentence("a fixed limit was reached" * it.floor, "the room's past decided" * it.learned, it.doubt or ""),
        )
        for it in record.decisions
    ]
    models = ", ".join(dict.fromkeys(it.model for it in record.decisions))
    note = f"Belief in fire, from 0 to 1, as each level was reached. Detector {models}."
    return table("The models' evidence", note, " | ".join(["time", "node", "level", *sources, "fused", ""]), rows)


def _charts(room: RoomFire, signals: list[Signals], clock: Clock) -> Iterator[Chart]:
    """One for each stretch of kept readings, and for as many nodes as there are colours."""
    nodes = sorted((it for it in signals if it.room == room.room), key=lambda it: it.node not in room.nodes)
    every_s = np.sort([time_s for it in nodes for time_s in it.time_s])
    moments = [("warning", "first seen", room.raised), ("alarm", "alarm", room.alarmed)][room.alarmed == room.raised :]
    moments.append(("other", "acknowledged", room.acknowledged))
    for stretch in np.split(every_s, np.flatnonzero(np.diff(every_s) > 2 * BEFORE_S) + 1) if nodes else ():
        start_s, length_s = stretch[0], max(stretch[-1] - stretch[0], 1)
        marks = [
            Mark(style, f"{label} {clock(time, _CLOCK)}", (time.timestamp() - start_s) / length_s)
            for style, label, time in moments
            if time
        ]
        for first in range(0, len(nodes), LINES):
            some = nodes[first : first + LINES]
            shares = [(np.array(it.time_s) - start_s) / length_s for it in some]
            panels = [
                panel(
                    sentence(", ".join(filter(None, [channel.label, channel.unit]))),
                    shares,
                    [np.array(it.channels.get(channel.name, np.nan)) for it in some],
                )
                for channel in DESCRIBED
                if channel.shows_fire and any(channel.name in it.channels for it in some)
            ]
            panels.append(panel("Belief in fire", shares, [np.array(it.belief) for it in some], top=1))
            yield Chart(room.room, clock(start_s), clock(stretch[-1], _CLOCK), [it.node for it in some], marks, panels)
