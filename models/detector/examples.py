"""Labelled, weighted rows of features, from recordings and from the simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from models.detector import variants
from models.detector.extraction import Extracted, in_any_weather, simulated
from models.detector.features import CO_LEVEL, FEATURE_NAMES, HEAT_LEVEL, HEAT_RISE, MODEL_FEATURES, SMOKE_LEVEL
from models.detector.model import Inputs
from models.detector.recordings import Recording, Series
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING
from models.simulation.fires import put_out
from models.simulation.scenes import Dice, Scene
from schemas.channels import CO, SMOKE, TEMPERATURE
from schemas.packing import Array

_KNEES = {"heat": 4.0, "smoke": 1.0, "co": 5.0, "pm": 1.0}
_CHUNK = 400  # series simulated at a time
_NOTICEABLE_CHANGE = 0.3  # of compressed features: rows nearer than this to the last one kept are left out
_ABNORMAL, _CALM_ROWS_KEPT = 0.8, 20  # where every compressed feature is below the first, one row in so many is kept

# A row after ignition is labelled fire once it shows a sign: all of a line's amounts at once, of
# heat in the last 100 s, heat over the last hours, heat over the baseline, smoke and CO.
PLAIN_SIGNS = np.array(
    [
        [10, 0, 0, 0, 0],
        [0, 0, 35, 0, 0],
        [0, 0, 0, 13, 0],
        [0, 0, 0, 0, 70],
        [0, 0, 0, 1, 22],
        [0, 0, 0, 5, 14],
        [0, 10, 0, 1.5, 0],
        [0, 0, 20, 1.5, 0],
    ]
)
EARLY_SIGNS = np.array([*PLAIN_SIGNS, [4, 0, 0, 0, 0], [0, 0, 0, 0.6, 6]])
# Rows on the way to a sign count a little, so that belief rises by degrees and a warning comes first.
_FAINT, _FAINT_WEIGHT = 0.3, 0.3
_CLEARED_WEIGHT = 0.1  # of the clean air after a fire, which is no fire


def inputs(names: Sequence[str] = MODEL_FEATURES) -> Inputs:
    """A fall counts only a little way: how fast a nuisance clears says nothing more."""
    knees = np.array([_KNEES[name.split("_")[0]] / (2 if "rise" in name else 1) for name in names], np.float32)
    return Inputs(np.array([FEATURE_NAMES.index(name) for name in names]), knees, -knees / 2, 16 * knees)


@dataclass(frozen=True)
class Rows:
    features: Array
    labels: Array
    weights: Array
    series: Array  # rows of one series share a number

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def peaks(self, scores: Array) -> Array:
        """Each series' highest score."""
        peaks = np.full(self.series.max() + 1, -np.inf, scores.dtype)
        np.maximum.at(peaks, self.series, scores)
        return peaks

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        joined = cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
        firsts = np.cumsum([0] + [part.series.max(initial=-1) + 1 for part in parts[:-1]])
        joined.series[:] += np.repeat(firsts, [len(part) for part in parts])
        return joined


def strength(features: Array, signs: Array) -> Array:
    """How far a fire has reached the node: 1 where the first of `signs` shows."""
    quick_heat = features[:, HEAT_LEVEL + 1 : HEAT_LEVEL + 5].sum(axis=1)
    smoke, co = (features[:, level : level + 3].sum(axis=1) for level in (SMOKE_LEVEL, CO_LEVEL))
    amounts = np.array([quick_heat, features[:, HEAT_RISE], features[:, HEAT_LEVEL], smoke, co])
    return np.asarray(np.max([(amounts[sign > 0] / sign[sign > 0, None]).min(axis=0) for sign in signs], axis=0))


def of_nuisances(kind: Callable[[Dice], Scene], count: int, dice: Dice) -> Rows:
    chunks = (min(_CHUNK, count - start) for start in range(0, count, _CHUNK))
    return Rows.join([of_quiet([simulated(kind, dice) for _ in range(size)]) for size in chunks])


def of_quiet(nodes: Sequence[Series]) -> Rows:
    """Series that reach the floor are left out: nothing that a model believes can change their outcome."""
    extracted = Extracted.of(nodes)
    compressed = inputs().of(extracted.features)
    kept = _changed(compressed, _NOTICEABLE_CHANGE) & np.isinf(extracted.first_s(extracted.floor > 0))[extracted.series]
    kept[kept] = (compressed[kept].max(axis=1) > _ABNORMAL) | (np.arange(kept.sum()) % _CALM_ROWS_KEPT == 0)
    return _rows(extracted, kept, np.full(len(kept), NO_FIRE), np.ones(len(kept)))


def of_simulated_fires(kind: Callable[[Dice], Scene], label: int, count: int, dice: Dice) -> Rows:
    """These count as fire only once they are plain, so that no invented curve can set a hair trigger."""
    extracted = Extracted.of(
        [simulated(lambda dice: put_out(kind(dice), dice.scale(8, 300)), dice) for _ in range(count)]
    )
    return _of_fire(extracted, np.full(len(extracted.time_s), label), 0.0, PLAIN_SIGNS, fading_weight=0.3)


def of_recorded_fire(fire: Recording, copies: int, dice: Dice) -> Rows:
    """The fire as it was recorded, and `copies` times as other sensors would have seen it."""
    nodes = [variants.with_lead_in(node) for node in fire.nodes]
    extracted = Extracted.of(nodes + [_any_variant(node, dice) for node in nodes for _ in range(copies)])
    labels = np.where(extracted.time_s >= fire.flaming_s, FLAMING, SMOLDERING)
    return _of_fire(extracted, labels, fire.ignition_s, EARLY_SIGNS, fading_weight=0.02)


def shows_fire(nodes: Sequence[Series], signs: Array, after_s: float = -np.inf) -> bool:
    extracted = Extracted.of([variants.with_lead_in(node) for node in nodes])
    return bool(
        np.any((extracted.time_s > after_s) & ((strength(extracted.features, signs) >= 1) | (extracted.floor > 0)))
    )


def _any_variant(series: Series, dice: Dice) -> Series:
    for channel in (SMOKE, CO):
        series = variants.with_gain(series, channel, dice.scale(0.5, 2))
    if dice.chance(0.3):
        series = variants.housed(series, dice.scale(3, 60))
    if dice.chance(0.25):
        series = variants.without(series, int(dice.one_of(TEMPERATURE, SMOKE, CO)))
    if dice.chance(0.12):
        series = variants.seen_as_pm(series, dice.scale(0.5, 2))
    every_s = dice.one_of(0, 0, 0, 2, 5, 10, dice.scale(10, 100))
    return in_any_weather(variants.thinned(series, every_s, int(dice.between(0, 3))), dice)


def _of_fire(extracted: Extracted, labels: Array, ignition_s: float, signs: Array, fading_weight: float) -> Rows:
    """Each series weighs the same, and its first rows most, since they buy time. The weights add up to 1."""
    reached = strength(extracted.features, signs)
    peaks = np.zeros(extracted.count)
    np.maximum.at(peaks, extracted.series, reached)
    growing = extracted.time_s <= extracted.first_s(reached >= 0.98 * peaks[extracted.series])[extracted.series]
    weights = np.where(reached >= 1, np.maximum(reached, 1) ** -2 + 0.01, _FAINT_WEIGHT * reached**4)
    weights *= np.where(growing, 1, fading_weight)
    # A node knows of flames only by their heat, or by smoke that comes in a burst.
    labels[np.all(extracted.features[:, [HEAT_RISE, HEAT_LEVEL, SMOKE_LEVEL + 1]] < (1, 8, 2.5), axis=1)] = SMOLDERING
    cleared = ~growing & (reached < _FAINT) & (peaks[extracted.series] >= 1)
    weights[cleared], labels[cleared] = _CLEARED_WEIGHT * fading_weight, NO_FIRE
    kept = _changed(inputs().of(extracted.features), _NOTICEABLE_CHANGE / 2)
    kept &= (extracted.time_s > ignition_s) & ((reached >= _FAINT) | cleared)
    weights /= np.maximum(np.bincount(extracted.series[kept], weights[kept], extracted.count), 1)[extracted.series]
    return _rows(extracted, kept, labels, weights / max(weights[kept].sum(), 1e-9))


def _changed(compressed: Array, by: float) -> Array:
    """About one row for each such change, so that neither a fast sensor nor a long calm weighs more."""
    steps = np.diff(compressed, axis=0, prepend=compressed[:1])
    travelled = np.cumsum(np.sqrt(np.einsum("ij,ij->i", steps, steps)) + 0.01, dtype=float)
    return np.asarray(np.diff(travelled // by, prepend=-1) > 0)


def _rows(extracted: Extracted, kept: Array, labels: Array, weights: Array) -> Rows:
    series = np.unique(extracted.series[kept], return_inverse=True)[1]
    return Rows(extracted.features[kept], labels[kept].astype(np.int8), weights[kept].astype(np.float32), series)
