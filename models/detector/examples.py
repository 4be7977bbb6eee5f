"""Labelled, weighted rows of features, from recordings and from the simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from models.detector import variants
from models.detector.features import CO_LEVEL, FEATURE_NAMES, HEAT_LEVEL, HEAT_RISE, SMOKE_LEVEL
from models.detector.model import Inputs
from models.detector.recordings import Recording, Series
from models.detector.trials import Trial, in_any_weather, simulated
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING
from models.simulation.scenes import Dice, Scene
from schemas.channels import CO, SMOKE, TEMPERATURE
from schemas.packing import Array

_KNEES = {"heat": 4.0, "smoke": 1.0, "co": 5.0, "pm": 1.0, "humidity": 30.0}
_CHUNK = 400  # series simulated at a time
_NOTICEABLE_CHANGE = 0.25  # of compressed features: rows nearer than this to the last one kept are left out
_REAL_FIRE_FROM, _SIMULATED_FIRE_FROM = 1.0, 2.5  # the strength from which a row is labelled fire


def inputs(names: Sequence[str] = FEATURE_NAMES) -> Inputs:
    knees = np.array([_KNEES[name.split("_")[0]] for name in names], np.float32)
    return Inputs(np.array([FEATURE_NAMES.index(name) for name in names]), knees, -3 * knees, 16 * knees)


@dataclass(frozen=True)
class Rows:
    features: Array
    labels: Array
    weights: Array
    series: Array  # rows of one series share a number
    groups: Array  # and so do those of one recording, or of one simulated kind

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        joined = cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))
        firsts = np.cumsum([0] + [part.series.max(initial=-1) + 1 for part in parts[:-1]])
        joined.series[:] += np.repeat(firsts, [len(part) for part in parts])
        return joined


def strength(features: Array) -> Array:
    """How far a fire has reached the node: 1 is the least that could be told from calm air and noise."""
    heat = np.maximum(features[:, HEAT_RISE] / 4, features[:, HEAT_LEVEL] / 12)
    smoke, co = features[:, SMOKE_LEVEL].clip(0), features[:, CO_LEVEL].clip(0)
    return np.asarray(np.max([heat, smoke / 3.5, co / 18, np.minimum(smoke / 0.5, co / 5)], axis=0))


def of_nuisances(kind: Callable[[Dice], Scene], count: int, group: int, dice: Dice) -> Rows:
    """Series that reach the floor are left out: nothing that a model believes can change their outcome."""
    parts = []
    for start in range(0, count, _CHUNK):
        trial = Trial.of([simulated(kind, dice) for _ in range(min(_CHUNK, count - start))])
        below_floor = np.isinf(trial.first_s(trial.floor > 0))[trial.series]
        parts.append(_rows(trial, below_floor & _changed(trial), NO_FIRE, 1.0, group))
    return Rows.join(parts)


def of_simulated_fires(kind: Callable[[Dice], Scene], label: int, count: int, group: int, dice: Dice) -> Rows:
    """These count as fire only once they are plain, so that no invented curve can set a hair trigger."""
    trial = Trial.of([simulated(kind, dice) for _ in range(count)])
    return _of_fire(trial, np.full(len(trial.time_s), label), 0.0, _SIMULATED_FIRE_FROM, group)


def of_recording(recording: Recording, copies: int, group: int, dice: Dice) -> Rows:
    """A fire is used many times over, as other sensors would have seen it."""
    if not recording.is_fire:
        trial = Trial.of(recording.nodes)
        return _rows(trial, _changed(trial) & (trial.floor == 0), NO_FIRE, 1.0, group)
    nodes = [variants.with_lead_in(node, 300) for node in recording.nodes]
    trial = Trial.of(nodes + [_any_variant(node, dice) for node in nodes for _ in range(copies)])
    labels = np.where(trial.time_s >= recording.flaming_s, FLAMING, SMOLDERING)
    return _of_fire(trial, labels, recording.ignition_s, _REAL_FIRE_FROM, group)


def _any_variant(series: Series, dice: Dice) -> Series:
    for channel, most in ((SMOKE, 2), (CO, 2)):
        series = variants.with_gain(series, channel, dice.scale(1 / most, most))
    if dice.chance(0.3):
        series = variants.housed(series, dice.scale(3, 60))
    if dice.chance(0.25):
        series = variants.without(series, int(dice.one_of(TEMPERATURE, SMOKE, CO)))
    if dice.chance(0.12):
        series = variants.seen_as_pm(series, dice.scale(0.5, 2))
    every_s = dice.one_of(0, 0, 0, 2, 5, 10, dice.scale(10, 100))
    return in_any_weather(variants.thinned(series, every_s, int(dice.between(0, 20))), dice)


def _of_fire(trial: Trial, labels: Array, ignition_s: float, least_strength: float, group: int) -> Rows:
    """A row is fire from when the fire reaches the node until it peaks. Its first rows weigh most: they buy time."""
    reached = strength(trial.features) / least_strength
    peaks = np.zeros(trial.count)
    np.maximum.at(peaks, trial.series, reached)
    growing = trial.time_s <= trial.first_s(reached >= 0.98 * peaks[trial.series])[trial.series]
    burning = (trial.time_s > ignition_s) & (reached >= 1)
    weights = burning * (np.maximum(reached, 1) ** -2 + 0.01) * np.where(growing, 1, 0.05)
    kept = _changed(trial, 0.4) & burning
    totals = np.bincount(trial.series[kept], weights[kept], trial.count)
    weights /= np.maximum(totals, 1)[trial.series] * trial.count
    return _rows(trial, kept, labels, weights, group)


def _changed(trial: Trial, share: float = 1.0) -> Array:
    """About one row for each noticeable change, so that neither a fast sensor nor a long calm weighs more."""
    compressed = inputs().of(trial.features)
    steps = np.diff(compressed, axis=0, prepend=compressed[:1])
    travelled = np.cumsum(np.sqrt(np.einsum("ij,ij->i", steps, steps)) + 0.01, dtype=float)
    return np.asarray(np.diff(travelled // (share * _NOTICEABLE_CHANGE), prepend=-1) > 0)


def _rows(trial: Trial, kept: Array, labels: Array | int, weights: Array | float, group: int) -> Rows:
    labels, weights = np.broadcast_to(labels, kept.shape)[kept], np.broadcast_to(weights, kept.shape)[kept]
    groups = np.full(len(labels), group, np.int32)
    return Rows(trial.features[kept], labels.astype(np.int8), weights, trial.series[kept].astype(np.int64), groups)
