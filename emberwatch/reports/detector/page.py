"""An evaluation as one HTML file that needs nothing else."""

from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from emberwatch.evaluation.first_day import Evaluation
from emberwatch.evaluation.outcomes import CONVENTIONAL, FireOutcome
from emberwatch.evaluation.playback import Played
from emberwatch.reports.detector.tables import tables
from models.detector.recordings import Recording
from schemas.channels import DESCRIBED, SIGNALS
from schemas.packing import Array
from streams.stages.wording import sentence

_SIGNALS = {channel: sentence(f"{DESCRIBED[channel].label}, {DESCRIBED[channel].unit}") for channel in SIGNALS}
_WIDTH, _HEIGHT = 300, 110
_MOST_NODES = 8  # of one chart: those that react first


class Panel(NamedTuple):
    title: str
    low: str
    high: str
    lines: list[tuple[int, str]]  # a node's place, and its points


class Chart(NamedTuple):
    outcome: FireOutcome
    nodes: list[str]
    end_s: float
    marks: dict[str, tuple[float, float]]  # time and position
    panels: list[Panel]


def write_page(evaluation: Evaluation, path: Path) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True)
    charts = [
        _chart(outcome, *trace) for outcome, trace in zip(evaluation.results.fires, evaluation.traces, strict=True)
    ]
    page = pages.get_template("report.html").render(
        description=evaluation.description,
        tables=tables(evaluation),
        charts=sorted(charts, key=lambda chart: chart.outcome.file),
        width=_WIDTH,
        height=_HEIGHT,
    )
    path.write_text(page, encoding="utf-8")


def _chart(outcome: FireOutcome, fire: Recording, played: list[Played]) -> Chart:
    """From ignition until a little after the later alarm: beyond that, a fire dwarfs what decided it."""
    times_s = {"warning": outcome.warning_s, "alarm": outcome.alarm_s, "conventional": outcome.others_s[CONVENTIONAL]}
    last_s = max(node.time_s[-1] for node in fire.nodes) - fire.ignition_s
    end_s = max(min(1.05 * max(times_s.values()), last_s), 1)
    shown = sorted(np.argsort([node.first_s("warning") for node in played], kind="stable")[:_MOST_NODES])
    nodes = [fire.nodes[place] for place in shown]
    spans = [(node.time_s - fire.ignition_s) / end_s for node in nodes]
    panels = [_panel(title, spans, [node.values[:, channel] for node in nodes]) for channel, title in _SIGNALS.items()]
    spans = [(played[place].time_s - fire.ignition_s) / end_s for place in shown]
    panels.append(_panel("Belief in fire", spans, [played[place].belief for place in shown], top=1))
    marks = {name: (time_s, max(time_s, 0) / end_s * _WIDTH) for name, time_s in times_s.items() if np.isfinite(time_s)}
    return Chart(outcome, [node.node for node in nodes], end_s, marks, [panel for panel in panels if panel.lines])


def _panel(title: str, spans: list[Array], columns: list[Array], top: float | None = None) -> Panel:
    curves = {}
    for place, (span, column) in enumerate(zip(spans, columns, strict=True)):
        if len(rows := np.flatnonzero((span >= 0) & (span <= 1) & np.isfinite(column))):
            rows = rows[:: len(rows) // _WIDTH + 1]
            curves[place] = span[rows], column[rows]
    every = np.concatenate([column for _, column in curves.values()] or [np.zeros(1)])
    low, high = (0, top) if top else (np.floor(every.min()), np.floor(every.max()) + 1)
    lines = [
        (place, " ".join(map("{:.0f},{:.0f}".format, span * _WIDTH, (high - column) / (high - low) * _HEIGHT)))
        for place, (span, column) in curves.items()
    ]
    return Panel(title, f"{low:g}", f"{high:g}", lines)
