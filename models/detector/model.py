"""A trained detector: each source's masses from the features, and their calibrated fusion."""

from functools import cache
from pathlib import Path
from typing import ClassVar, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from models.detector.features import FEATURE_NAMES
from models.evidence import dempster
from models.evidence.dempster import FLAMING, NO_FIRE, SMOLDERING, THETA
from models.learning.scorers import Scorer
from schemas.errors import InputError
from schemas.packing import Array, Versioned, load

SHIPPED_MODEL = Path(__file__).with_name("default.model")
_LEAST_MASS = 1e-9


class Inputs(msgspec.Struct, frozen=True):
    """The features that a model sees, compressed so that a blaze is not far from the fires it was trained on."""

    columns: Array
    knees: Array  # each is linear up to about here, and logarithmic beyond
    lowest: Array
    highest: Array

    def of(self, features: Array) -> Array:
        bounded = np.minimum(np.maximum(features.take(self.columns, axis=1), self.lowest), self.highest)
        return np.asarray(np.arcsinh(bounded / self.knees))


class Expert(msgspec.Struct, frozen=True):
    """One source of evidence."""

    inputs: Inputs
    scorer: Scorer
    error: float  # on fires that it had not seen

    def masses(self, features: Array) -> Array:
        return dempster.masses(self.scorer.outputs(self.inputs.of(features)), self.error)


class Calibration(msgspec.Struct, frozen=True):
    """A broken line in the log odds of fire. Sources that share their training data are too sure when they agree."""

    raw: Array
    calibrated: Array

    def apply(self, masses: Array) -> Array:
        """The same Theta and the same shares of the two kinds, at other odds."""
        columns = masses.T + np.float32(_LEAST_MASS)
        odds = np.exp(np.interp(log_odds(masses), self.raw, self.calibrated))
        columns[NO_FIRE] = (1 - masses[:, THETA]) / (1 + odds)
        columns[:NO_FIRE] *= columns[NO_FIRE] * odds / (columns[FLAMING] + columns[SMOLDERING])
        return np.ascontiguousarray(columns.T)


class Detector(Versioned):
    """A model file. It names its features, so it keeps working when a release adds others or changes their order."""

    FORMAT: ClassVar[str] = "detector model"
    VERSION: ClassVar[int] = 1

    version: str
    features: tuple[str, ...]  # the columns of each expert's inputs are places in these
    experts: dict[str, Expert]
    calibrations: dict[str, Calibration]  # for each set of sources, by `source_set`

    def with_features(self, names: tuple[str, ...]) -> Self:
        """The same model for rows of these features. Raises KeyError for one that it needs and they lack."""
        places = {name: place for place, name in enumerate(names)}

        def moved(expert: Expert) -> Expert:
            columns = np.array([places[self.features[column]] for column in expert.inputs.columns])
            return replace(expert, inputs=replace(expert.inputs, columns=columns))

        return replace(self, features=names, experts={name: moved(expert) for name, expert in self.experts.items()})

    def masses(self, source: str, features: Array) -> Array:
        return self.experts[source].masses(features)

    def fuse(self, evidence: dict[str, Array]) -> Array:
        """Dempster's rule over any of the sources, on one scale of belief whichever they are."""
        return self.calibrations[source_set(*evidence)].apply(dempster.combine(*evidence.values()))

    def believe(self, features: Array, sources: tuple[str, ...]) -> Array:
        return self.fuse({source: self.masses(source, features) for source in sources})


def source_set(*sources: str) -> str:
    """The name of a set of sources, whatever their order."""
    return "+".join(sorted(sources))


def log_odds(masses: Array) -> Array:
    """Of a fire of either kind, against no fire."""
    return np.asarray(np.log((dempster.fire_mass(masses) + _LEAST_MASS) / (masses[:, NO_FIRE] + _LEAST_MASS)))


def load_detector(path: Path | None = None) -> Detector:
    """The model in a file, or the shipped one."""
    if path is None:
        return _shipped()
    try:
        return load(path, Detector).with_features(FEATURE_NAMES)
    except KeyError as error:
        raise InputError(
            f"{path} needs the feature {error}, which this release does not compute; upgrade, or train it again"
        ) from error
    except IndexError as error:
        raise InputError(f"{path} is damaged: it uses more features than it names") from error


@cache
def _shipped() -> Detector:
    return load_detector(SHIPPED_MODEL)
