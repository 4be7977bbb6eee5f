"""Short ways to write a node's readings."""

import numpy as np

from emberwatch.evaluation.playback import Setup
from models.detector.model import load_detector
from models.detector.recordings import Series
from schemas.channels import CHANNELS
from schemas.config.detection import Detection

DEFAULT_SOURCES = ("ga-bpnn", "pso-lssvm")


def series(time_s, **channels):
    values = np.full((len(time_s), len(CHANNELS)), np.nan, np.float32)
    for name, column in channels.items():
        values[:, CHANNELS.index(name)] = column
    return Series("n", np.asarray(time_s, float), values)


def ramp(time_s, start, end, over_s):
    """`start` until time 0, then in a line to `end`."""
    return np.interp(time_s, [0, over_s], [start, end])


def set_up(profile="standard", **detection):
    return Setup(load_detector(), Detection(**detection), profile)


def play(node, **setup):
    return set_up(**setup).play([node])[0]


def reaction(node, **setup):
    """The times of the first warning (or alarm) and of the first alarm."""
    played = play(node, **setup)
    return played.first_s("warning"), played.first_s("alarm")
