"""The present and peak values that an incident's event gives."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from schemas.channels import CHANNELS, SIGNALS
from schemas.events import Measurement, instant
from streams.stages import wording
from streams.stages.decision.episodes import NOTABLE_RISES, fresh_values
from streams.stages.roster import Roster

Peaks = dict[str, Measurement]  # by channel


class Figures(NamedTuple):
    measured: str  # in words
    fields: dict[str, Any]  # of the event
    peaks: Peaks


def measured(episode: np.void) -> str:
    above_normal_s = float(episode["steady_s"] - episode["normal_s"])
    return wording.measured(fresh_values(episode).tolist(), episode["baselines"].tolist(), above_normal_s)


def readings(episode: np.void) -> dict[str, float]:
    values = zip(CHANNELS, fresh_values(episode).tolist(), strict=True)
    return {channel: _rounded(value) for channel, value in values if not math.isnan(value)}


def peaks(node: str, episode: np.void) -> Peaks:
    highest = zip(SIGNALS, episode["highest"].tolist(), episode["highest_s"].tolist(), strict=True)
    return {
        CHANNELS[channel]: Measurement(_rounded(value), instant(time_s), node)
        for channel, value, time_s in highest
        if not math.isnan(value)
    }


def higher(known: Peaks, found: Peaks) -> Peaks:
    return known | {name: peak for name, peak in found.items() if name not in known or peak.value > known[name].value}


def of_nodes(nodes: Roster, names: Iterable[str], lost: set[str]) -> Figures | None:
    """The peaks of some nodes, and the present values of the worst of them that is still heard."""
    if not (known := [name for name in names if name in nodes]):
        return None
    episodes = nodes["episode"][nodes.slots(known)]
    found: Peaks = {}
    for place in np.unique(np.nan_to_num(episodes["highest"], nan=-np.inf).argmax(axis=0)).tolist():
        found = higher(found, peaks(known[place], episodes[place]))
    rises = np.nansum((episodes["values"][:, SIGNALS] - episodes["baselines"]) / NOTABLE_RISES, axis=1)
    place = np.lexsort((-rises, [name in lost for name in known]))[0]
    worst = episodes[place]
    time = None if math.isnan(worst["time_s"]) else instant(worst["time_s"])
    return Figures(measured(worst), {"node": known[place], "readings": readings(worst), "readings_time": time}, found)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
