"""An evaluation as one HTML file that needs nothing else."""

from pathlib import Path

import numpy as np

from emberwatch.evaluation.detector import Evaluation
from emberwatch.evaluation.outcomes import CONVENTIONAL, FireOutcome
from emberwatch.evaluation.playback import Played
from emberwatch.reports.detector.tables import tables
from emberwatch.reports.page import LINES, Chart, Mark, panel, render
from models.detector.recordings import Recording
from schemas.channels import DESCRIBED, SIGNALS
from streams.stages.wording import sentence

_SIGNALS = {channel: sentence(f"{DESCRIBED[channel].label}, {DESCRIBED[channel].unit}") for channel in SIGNALS}


def write_page(evaluation: Evaluation, path: Path) -> None:
    fires = sorted(zip(evaluation.results.fires, evaluation.traces, strict=True), key=lambda fire: fire[0].file)
    charts = [_chart(outcome, *trace) for outcome, trace in fires]
    page = render("detector", description=evaluation.description, tables=tables(evaluation), charts=charts)
    path.write_text(page, encoding="utf-8")


def _chart(outcome: FireOutcome, fire: Recording, played: list[Played]) -> Chart:
    """From ignition until a little after the later alarm: beyond that, a fire dwarfs what decided it."""
    times_s = {"warning": outcome.warning_s, "alarm": outcome.alarm_s, "conventional": outcome.others_s[CONVENTIONAL]}
    last_s = max(node.time_s[-1] for node in fire.nodes) - fire.ignition_s
    end_s = max(min(1.05 * max(times_s.values()), last_s), 1)
    shown = sorted(np.argsort([node.first_s("warning") for node in played], kind="stable")[:LINES])
    nodes = [fire.nodes[place] for place in shown]
    spans = [(node.time_s - fire.ignition_s) / end_s for node in nodes]
    panels = [panel(title, spans, [node.values[:, channel] for node in nodes]) for channel, title in _SIGNALS.items()]
    spans = [(played[place].time_s - fire.ignition_s) / end_s for place in shown]
    panels.append(panel("Belief in fire", spans, [played[place].belief for place in shown], top=1))
    marks = [
        Mark(name, f"{name} at {time_s:.0f} s" if np.isfinite(time_s) else f"no {name}", max(time_s, 0) / end_s)
        for name, time_s in times_s.items()
        if np.isfinite(time_s) or name == "alarm"
    ]
    title, key = f"{outcome.file} ({outcome.kind})", [node.node for node in nodes]
    return Chart(title, "ignition", f"{end_s:.0f} s", key, marks, panels)
