"""A trained risk model: plain arrays that turn a day's factors into expected fires or an expert's grade."""

from collections.abc import Mapping
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import ClassVar, Literal

import msgspec
import numpy as np

from models.learning.scorers import NetworkScorer
from models.risk.days import accepted
from models.risk.factors import Factor, numbers
from schemas.errors import InputError
from schemas.packing import Array, Versioned, load, pack

SHIPPED_MODEL = Path(__file__).with_name("default.model")
Target = Literal["fires", "grades"]
_SAMPLE_DAYS, _PATH_STEPS = 500, 4
_SHRINKAGE = 0.01  # of each variance: keeps the estimate of a missing factor steady where known ones move as one


class Scaling(msgspec.Struct):
    """Maps each factor's training range to 0-1, with 1 at its risky end."""

    safest: Array
    riskiest: Array
    mean: Array  # this and the covariance are of scaled values
    covariance: Array

    def scaled(self, values: Array) -> Array:
        """A value beyond the training range is outside 0-1."""
        return np.asarray((values - self.safest) / (self.riskiest - self.safest))

    def unscaled(self, scaled: Array) -> Array:
        return np.asarray(self.safest + scaled * (self.riskiest - self.safest))

    def filled(self, scaled: Array) -> Array:
        """Each NaN replaced by its linear estimate from the day's known factors."""
        offsets, known = scaled - self.mean, ~np.isnan(scaled)
        patterns = known.reshape(-1, *known.shape[-2:])[0]  # leading axes are variants of the same days
        incomplete = np.flatnonzero(~patterns.all(axis=1))
        steadied = self.covariance + np.diag(_SHRINKAGE * self.covariance.diagonal())
        days_by_pattern: dict[bytes, list[int]] = {}
        for day in incomplete.tolist():
            days_by_pattern.setdefault(patterns[day].tobytes(), []).append(day)
        for days in days_by_pattern.values():
            pattern = patterns[days[0]]
            slopes = np.linalg.solve(steadied[pattern][:, pattern], self.covariance[pattern])
            alike = offsets[..., days, :]
            offsets[..., days, :] = np.where(pattern, alike, alike[..., pattern] @ slopes)
        return np.asarray((offsets + self.mean).clip(0, 1))


class RiskModel(Versioned):
    FORMAT: ClassVar[str] = "risk model"
    VERSION: ClassVar[int] = 1

    target: Target
    factors: tuple[Factor, ...]
    scaling: Scaling
    scorer: NetworkScorer
    percentiles: Array  # 0 to 100, of its outputs on the training days
    importance: Array  # how far each factor typically moves the output

    @property
    def version(self) -> str:
        return blake2b(pack(self), digest_size=6).hexdigest()

    def outputs(self, scaled: Array) -> Array:
        """For each day, its fires over an average day's, or its grade. Factors may be missing or out of range."""
        rows = self.scaling.filled(scaled.clip(0, 1))
        return self.scorer.outputs(rows.reshape(-1, len(self.factors))).reshape(scaled.shape[:-1])

    def effects(self, scaled: Array, usual: Array) -> Array:
        """Each known factor's part in the difference between each day's output and a usual day's.

        These are integrated gradients. Resetting one factor at a time would ask the network about days that never
        occur, such as one whose lowest humidity is above its mean.
        """
        offsets = scaled.clip(0, 1) - usual
        nudges = np.eye(len(self.factors))[:, None] * offsets / (2 * _PATH_STEPS)
        path = (usual + (step + 0.5) / _PATH_STEPS * offsets for step in range(_PATH_STEPS))
        return np.asarray(sum(self.outputs(point + nudges) - self.outputs(point - nudges) for point in path)).T

    def typical_effects(self, values: Array) -> tuple[Array, Array]:
        """For a sample of the days: how far each scaled factor is from its mean, and the effect of that."""
        scaled = self.scaling.scaled(values[np.random.default_rng(0).permutation(len(values))[:_SAMPLE_DAYS]])
        return scaled - self.scaling.mean, self.effects(scaled, self.scaling.mean)

    def as_declared(self, values: Array) -> Array:
        """For each factor, whether the output mostly grows towards the end that the table calls risky."""
        offsets, effects = self.typical_effects(values)
        return np.asarray(np.nansum(offsets * effects, axis=0) >= 0)

    def check_fixed(self, site: str, values: Mapping[str, float | str]) -> None:
        known = accepted(self.factors)
        usable = numbers(known, values)
        for name, value in values.items():
            if name not in known:
                raise InputError(
                    f"site {site!r} fixes the factor {name!r}, but the risk model has only {', '.join(known)}"
                )
            if name not in usable:
                raise InputError(f"site {site!r} fixes the factor {name} at {value!r}, which is not a possible value")


@cache
def load_risk_model(path: Path | None) -> RiskModel:
    return load(path or SHIPPED_MODEL, RiskModel)
