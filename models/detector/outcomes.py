"""What a detector makes of one recording, beside the yardsticks. Every node is a room of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.detector import levels
from models.detector.model import Detector
from models.detector.recordings import Recording, Series
from models.detector.reference_rules import conventional_s, multi_sensor_s
from models.detector.trials import Trial
from models.evidence.dempster import fire_mass
from schemas.config.sites import Profile
from schemas.frames import ALARM, CALM, FLAMING_FIRE, SMOLDERING_FIRE, WARNING
from schemas.packing import Array

CONVENTIONAL, MULTI_SENSOR = "conventional", "multi_sensor"
_BEHIND_S = 10.0
_APART_S = 300.0  # rows at a level that are closer than this are one incident


@dataclass(frozen=True)
class Played:
    trial: Trial
    belief: Array
    level: Array
    fire: Array

    def incidents(self, level: int) -> int:
        rows = np.flatnonzero(self.level >= level)
        new_node = np.diff(self.trial.series[rows], prepend=-1) != 0
        return int(np.sum(new_node | (np.diff(self.trial.time_s[rows], prepend=-np.inf) > _APART_S)))


@dataclass(frozen=True)
class Watcher:
    """A detector as a room is set up to use it."""

    detector: Detector
    sources: tuple[str, ...]
    profile: Profile = "standard"

    def play(self, nodes: Sequence[Series]) -> Played:
        trial = Trial.of(nodes, self.profile)
        fused = self.detector.believe(trial.features, self.sources)
        profile = np.full(len(fused), levels.PROFILES.index(self.profile), np.int8)
        states = levels.new_nodes(trial.count), levels.new_rooms(trial.count)
        rows = trial.series, trial.series, profile, trial.time_s, trial.time_s
        level, fire = levels.judge(*states, *rows, fused, trial.features)
        level[trial.floor > 0] = ALARM
        return Played(trial, fire_mass(fused), level, fire)


@dataclass(frozen=True)
class FireOutcome:
    """Times are from ignition, at the first node to react, and infinite where none did."""

    file: str
    folder: str
    kind: str
    warning_s: float
    alarm_s: float
    others_s: dict[str, float]  # the yardsticks, and the real alarms that the index gives
    kind_is_right: bool
    nodes_behind: int  # the conventional rule, by more than 10 s


@dataclass(frozen=True)
class QuietOutcome:
    name: str
    kind: str
    nodes: int
    watched_s: float
    warnings: int  # with those that became alarms
    alarms: int
    warned_nodes: int
    alarmed_nodes: int
    conventional_nodes: int
    multi_sensor_nodes: int
    above_floor_nodes: int  # that only the models alarmed on


def of_fire(fire: Recording, watcher: Watcher) -> FireOutcome:
    played = watcher.play(fire.nodes)
    trial, alarmed = played.trial, played.level == ALARM
    alarms_s, conventional = trial.first_s(alarmed), np.array([conventional_s(node) for node in fire.nodes])
    others_s = {
        CONVENTIONAL: conventional.min(),
        MULTI_SENSOR: min(map(multi_sensor_s, fire.nodes)),
        **fire.real_alarms_s,
    }
    called = played.fire[alarmed & (trial.time_s == alarms_s.min())]
    return FireOutcome(
        fire.file,
        fire.folder,
        fire.kind,
        float(trial.first_s(played.level > CALM).min() - fire.ignition_s),
        float(alarms_s.min() - fire.ignition_s),
        {name: float(time_s - fire.ignition_s) for name, time_s in others_s.items()},
        bool(len(called) and np.all(called == (FLAMING_FIRE if alarms_s.min() >= fire.flaming_s else SMOLDERING_FIRE))),
        int(np.sum(alarms_s > conventional + _BEHIND_S)),
    )


def of_quiet(quiet: Recording, watcher: Watcher) -> QuietOutcome:
    played = watcher.play(quiet.nodes)
    warned, alarmed, at_floor = (
        np.isfinite(played.trial.first_s(rows))
        for rows in (played.level > CALM, played.level == ALARM, played.trial.floor > 0)
    )
    return QuietOutcome(
        quiet.file,
        quiet.kind,
        len(quiet.nodes),
        sum(node.watched_s for node in quiet.nodes),
        played.incidents(WARNING),
        played.incidents(ALARM),
        int(warned.sum()),
        int(alarmed.sum()),
        sum(conventional_s(node) < np.inf for node in quiet.nodes),
        sum(multi_sensor_s(node) < np.inf for node in quiet.nodes),
        int(np.sum(alarmed & ~at_floor)),
    )


def gains(fires: Sequence[FireOutcome], yardstick: str) -> Array:
    """How many times sooner than a yardstick, for each fire on which both alarmed after ignition."""
    pairs = np.array([(fire.others_s.get(yardstick, np.inf), fire.alarm_s) for fire in fires]).reshape(-1, 2)
    theirs, ours = pairs[np.all((pairs > 0) & np.isfinite(pairs), axis=1)].T
    return np.asarray(theirs / ours)
