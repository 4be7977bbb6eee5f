"""The material model as it is stored, and as `classify` and the stream use it."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from models.material.scorers import Committee, Territory, confidence
from schemas.channels import CHANNELS
from schemas.errors import InputError
from schemas.packing import Array, Versioned, load

UNKNOWN = "unknown"
BLOCK_ROWS = 1024  # bounds the kernel matrix


class MaterialModel(Versioned):
    FORMAT = "material model"
    VERSION = 1

    columns: tuple[str, ...]
    headings: tuple[str, ...]  # what the training table called each column
    materials: tuple[str, ...]
    committee: Committee
    territories: list[Territory]  # a familiar row lies in all of them
    slope: float
    # Trained with target rows that leave materials out. It may name only those that they hold, and so harms no others.
    adapted: "MaterialModel | None" = None
    adapted_materials: tuple[str, ...] = ()

    def classify(self, rows: Array) -> tuple[list[str], Array]:
        """Each row's material and confidence: "unknown" and 0 where it is incomplete or unlike the training rows."""
        winners, confidences = np.full(len(rows), -1), np.zeros(len(rows))
        for start in range(0, len(rows), BLOCK_ROWS):
            inside = [territory.holds(rows[start : start + BLOCK_ROWS]) for territory in self.territories]
            familiar = start + np.flatnonzero(np.all(inside, axis=0))
            winners[familiar], margins = self.committee.decide(rows[familiar])
            confidences[familiar] = confidence(margins, self.slope)
        names = np.array([*self.materials, UNKNOWN], object)[winners]  # training rows may be labelled "unknown" too
        if self.adapted:
            own_names, own_confidences = map(np.array, self.adapted.classify(rows))
            answers = np.isin(own_names, self.adapted_materials) & (own_names != UNKNOWN)
            names[answers], confidences[answers] = own_names[answers].tolist(), own_confidences[answers]
        return names.tolist(), np.where(names == UNKNOWN, 0, confidences.round(3).clip(max=0.999))

    def name_material(self, readings: Mapping[str, float]) -> tuple[str, float]:
        """The material and confidence for one node's latest values, by channel."""
        names, confidences = self.classify(np.array([[readings.get(name, np.nan) for name in self.columns]], float))
        return names[0], float(confidences[0])


def load_material(path: Path) -> MaterialModel:
    return load(path, MaterialModel)


@cache
def load_stream_material(path: Path | None) -> MaterialModel | None:
    """The configured model, if any. On the stream it gets only channels."""
    if path is None:
        return None
    model = load_material(path)
    if strangers := [column for column in model.columns if column not in CHANNELS]:
        raise InputError(f"{path} cannot name materials on the stream: its column {strangers[0]!r} is not a channel")
    return model
