"""Short ways to write a node's readings."""

import numpy as np

from models.detector.model import load_detector
from models.detector.outcomes import Watcher
from models.detector.recordings import Series
from schemas.channels import CHANNELS
from schemas.frames import ALARM, WARNING

DEFAULT_SOURCES = ("ga-bpnn", "pso-lssvm")


def series(time_s, **channels):
    values = np.full((len(time_s), len(CHANNELS)), np.nan, np.float32)
    for name, column in channels.items():
        values[:, CHANNELS.index(name)] = column
    return Series("n", np.asarray(time_s, float), values)


def ramp(time_s, start, end, over_s):
    """`start` until time 0, then in a line to `end`."""
    return np.interp(time_s, [0, over_s], [start, end])


def watcher(profile="standard", sources=DEFAULT_SOURCES):
    return Watcher(load_detector(), sources, profile)


def reaction(node, **setup):
    """The times of the first warning (or alarm) and of the first alarm."""
    played = watcher(**setup).play([node])
    return tuple(played.trial.first_s(played.level >= level)[0] for level in (WARNING, ALARM))
