"""What a detector makes of one recording, beside the reference rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from emberwatch.evaluation.playback import Played, Setup
from models.detector.recordings import Recording
from models.detector.reference_rules import conventional_s, multi_sensor_s
from schemas.packing import Array

CONVENTIONAL, MULTI_SENSOR = "conventional", "multi_sensor"
_BEHIND_S = 10.0


@dataclass(frozen=True)
class FireOutcome:
    """Times are from ignition, at the first node to react, and infinite where none did."""

    file: str
    folder: str
    kind: str
    warning_s: float
    alarm_s: float
    others_s: dict[str, float]  # the reference rules, and the real alarms that the index gives
    kind_is_right: bool
    nodes_behind: int  # the conventional rule, by more than 10 s
    is_cooking: bool  # so it stays out of the means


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


@dataclass
class Results:
    """Of one set-up."""

    fires: list[FireOutcome] = field(default_factory=list)
    quiet: list[QuietOutcome] = field(default_factory=list)

    def add(self, recordings: Sequence[Recording], setup: Setup) -> None:
        for recording in recordings:
            if recording.is_fire:
                self.fires.append(of_fire(recording, setup.play(recording.nodes)))
            else:
                self.quiet.append(of_quiet(recording, setup.play(recording.nodes)))


def of_fire(fire: Recording, played: Sequence[Played]) -> FireOutcome:
    alarms = [node.first("alarm") for node in played]
    alarms_s = np.array([time_s for time_s, _ in alarms])
    conventional = np.array([conventional_s(node) for node in fire.nodes])
    others_s = {
        CONVENTIONAL: conventional.min(),
        MULTI_SENSOR: min(map(multi_sensor_s, fire.nodes)),
        **fire.real_alarms_s,
    }
    called = {event.fire for time_s, event in alarms if event and time_s == alarms_s.min()}
    return FireOutcome(
        fire.file,
        fire.folder,
        fire.kind,
        float(min(node.first_s("warning") for node in played) - fire.ignition_s),
        float(alarms_s.min() - fire.ignition_s),
        {name: float(time_s - fire.ignition_s) for name, time_s in others_s.items()},
        called == {"flaming" if alarms_s.min() >= fire.flaming_s else "smoldering"},
        int(np.sum(alarms_s > conventional + _BEHIND_S)),
        fire.is_cooking,
    )


def of_quiet(quiet: Recording, played: Sequence[Played]) -> QuietOutcome:
    alarmed = [node for node in played if node.first_s("alarm") < np.inf]
    return QuietOutcome(
        quiet.file,
        quiet.kind,
        len(quiet.nodes),
        sum(node.watched_s for node in quiet.nodes),
        sum(node.incidents("warning") for node in played),
        sum(node.incidents("alarm") for node in played),
        sum(bool(node.events) for node in played),
        len(alarmed),
        sum(conventional_s(node) < np.inf for node in quiet.nodes),
        sum(multi_sensor_s(node) < np.inf for node in quiet.nodes),
        sum(not node.reached_floor for node in alarmed),
    )


def gains(fires: Sequence[FireOutcome], reference: str) -> Array:
    """How many times sooner than a reference, for each fire on which both alarmed after ignition.

    Pan fires are left out: their "ignition" is the lighting of a stove, so an early alarm is one on cooking.
    """
    times_s = [(fire.others_s.get(reference, np.inf), fire.alarm_s) for fire in fires if not fire.is_cooking]
    pairs = np.array(times_s).reshape(-1, 2)
    theirs, ours = pairs[np.all((pairs > 0) & np.isfinite(pairs), axis=1)].T
    return np.asarray(theirs / ours)
