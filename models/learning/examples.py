"""Weighted training rows in a form that depends neither on their order nor on how repeats were written."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from schemas.packing import Array


@dataclass(frozen=True)
class Examples:
    rows: Array  # float32, standardised
    targets: Array  # a column for each output
    weights: Array
    groups: Array | None  # rows of one group are never on both sides of a validation
    mean: Array
    scale: Array

    @classmethod
    def gather(cls, rows: Array, targets: Array, weights: Array, groups: Array | None = None) -> Self:
        """Drop rows of no weight, merge equal ones, and standardise."""
        kept = np.flatnonzero(weights)
        labels = [] if groups is None else [np.unique(groups, return_inverse=True)[1][:, None]]
        whole = np.ascontiguousarray(np.hstack([rows, targets, *labels], dtype=rows.dtype)[kept])
        _, first, place = np.unique(whole.view(f"V{whole[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        weights, kept = np.bincount(place, weights[kept]), kept[first]

        rows, shares = rows[kept], weights / weights.sum()
        mean = (shares @ rows).astype(np.float32)
        spread = np.sqrt(shares @ (rows - mean) ** 2)
        scale = np.where(spread > 1e-6 * np.abs(mean) + 1e-30, spread, 1).astype(np.float32)
        standard = ((rows - mean) / scale).astype(np.float32, copy=False)
        return cls(standard, targets[kept], weights, labels[0][kept, 0] if labels else None, mean, scale)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum())

    def take(self, places: Array) -> Self:
        groups = None if self.groups is None else self.groups[places]
        return replace(
            self, rows=self.rows[places], targets=self.targets[places], weights=self.weights[places], groups=groups
        )

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """The places of `count` rows, in order, each as often as its weight deserves (systematic resampling)."""
        ticks = (np.arange(count) + random.random()) / count
        return np.searchsorted(np.cumsum(self.shares)[:-1], ticks, side="right")

    def sample(self, count: int, random: np.random.Generator) -> Self:
        """At most `count` rows that stand for all, with the same total weight."""
        if len(self) <= count:
            return self
        places, repeats = np.unique(self.draw(count, random), return_counts=True)
        return replace(self.take(places), weights=repeats * self.weights.sum() / count)

    def folds(self, count: int, random: np.random.Generator) -> list[Array]:
        """The places of the rows in each of at most `count` folds, which share no group."""
        group = np.arange(len(self)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        if not group.any():
            raise ValueError("cross-validation needs at least 2 groups")
        fold = random.permutation(group.max() + 1)[group] % count
        return [np.flatnonzero(fold == number) for number in np.unique(fold)]
