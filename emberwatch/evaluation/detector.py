"""Measuring a detector on recordings and on fresh simulated nuisances, under each set-up."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import numpy as np

from emberwatch.evaluation.learned import Learned, evaluate_learned
from emberwatch.evaluation.outcomes import Results
from emberwatch.evaluation.playback import Played, Setup
from models.detector import examples, levels, variants
from models.detector.examples import Rows
from models.detector.extraction import simulated
from models.detector.recordings import Recording, Series
from models.evidence import dempster
from models.evidence.dempster import NO_FIRE, THETA
from models.progress import Report, silent
from models.simulation.nuisances import NUISANCES
from models.simulation.scenes import Dice
from schemas.channels import CO, SMOKE, TEMPERATURE
from schemas.errors import InputError
from schemas.packing import Array

SIMULATED = "simulated"  # the kind of a recording that holds many nuisances, each as a node
OTHER_SENSORS: dict[str, Callable[[Series], Series]] = {
    "smoke gain halved": partial(variants.with_gain, channel=SMOKE, gain=0.5),
    "smoke gain doubled": partial(variants.with_gain, channel=SMOKE, gain=2),
    "CO gain halved": partial(variants.with_gain, channel=CO, gain=0.5),
    "CO gain doubled": partial(variants.with_gain, channel=CO, gain=2),
    "thermal lag of 30 s": partial(variants.housed, lag_s=30),
    "no temperature": partial(variants.without, channel=TEMPERATURE),
    "no smoke": partial(variants.without, channel=SMOKE),
    "no CO": partial(variants.without, channel=CO),
    "PM in place of smoke": variants.seen_as_pm,
    **{f"a reading in {every_s} s": partial(variants.thinned, every_s=every_s) for every_s in (10, 60, 300)},
}
_OTHER_EPSILONS = [*(("min_lead", lead) for lead in (0.0, 0.4, 0.6, 0.7, 0.9)), ("max_theta", 0.05), ("max_theta", 1)]


@dataclass
class Predictions:
    """A model's outputs on labelled rows."""

    parts: list[tuple[Array, Array, Array]] = field(default_factory=list)

    def add(self, masses: Array, rows: Rows) -> None:
        self.parts.append((masses[:, :THETA] / masses[:, :THETA].sum(axis=1, keepdims=True), rows.labels, rows.weights))

    def gathered(self) -> tuple[Array, Array, Array]:
        """Outputs, labels and weights. Fire and no fire weigh the same."""
        outputs, labels, weights = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        is_fire = (labels != NO_FIRE).astype(int)
        return outputs, labels, weights / np.bincount(is_fire, weights)[is_fire]

    def errors(self) -> tuple[float, float, float]:
        """MSE, RMSE and MAE of the three outputs."""
        outputs, labels, weights = self.gathered()
        misses = np.abs(outputs - np.eye(3)[labels])
        squared, absolute = (float(np.average((misses**power).mean(axis=1), weights=weights)) for power in (2, 1))
        return squared, squared**0.5, absolute


@dataclass
class Evaluation:
    """All that `evaluate detector` reports. Cross-validation adds to it fold by fold."""

    description: str
    left_out: dict[str, str] = field(default_factory=dict)
    results: Results = field(default_factory=Results)
    traces: list[tuple[Recording, list[Played]]] = field(default_factory=list)  # in the order of `results.fires`
    beliefs: Predictions = field(default_factory=Predictions)
    by_profile: dict[str, Results] = field(default_factory=lambda: defaultdict(Results))
    by_sensor: dict[str, Results] = field(default_factory=lambda: defaultdict(Results))
    by_epsilon: dict[str, Results] = field(default_factory=lambda: defaultdict(Results))
    by_model: dict[str, tuple[Results, Predictions]] = field(default_factory=dict)
    unseen_kinds: Results = field(default_factory=Results)
    learned: Learned | None = None

    def add(self, recordings: Sequence[Recording], setup: Setup, report: Report = silent) -> None:
        self.results.add(recordings, setup)
        self.traces += [(fire, setup.play(fire.nodes)) for fire in recordings if fire.is_fire]
        rows = labelled(recordings)
        self.beliefs.add(setup.detector.believe(rows.features, setup.detection.evidence), rows)
        for done, profile in enumerate(levels.PROFILES):
            self.by_profile[profile].add(recordings, replace(setup, profile=profile))
            report("Trying each profile", done + 1, len(levels.PROFILES))
        for done, (name, value) in enumerate(_OTHER_EPSILONS):
            detection = msgspec.structs.replace(setup.detection, **{name: value})
            self.by_epsilon[f"{name} = {value:g}"].add(recordings, replace(setup, detection=detection))
            report("Trying other epsilons", done + 1, len(_OTHER_EPSILONS))
        recorded = [recording for recording in recordings if recording.kind != SIMULATED]
        for done, (name, change) in enumerate(OTHER_SENSORS.items()):
            self.by_sensor[name].add([replace(r, nodes=[*map(change, r.nodes)]) for r in recorded], setup)
            report("Trying other sensors", done + 1, len(OTHER_SENSORS))

    def add_models(self, recordings: Sequence[Recording], setups: dict[str, Setup]) -> None:
        """The errors are of the models' own outputs, before calibration."""
        rows = labelled(recordings)
        for name, setup in setups.items():
            results, predictions = self.by_model.setdefault(name, (Results(), Predictions()))
            results.add(recordings, setup)
            evidence = (setup.detector.masses(source, rows.features) for source in setup.detection.evidence)
            predictions.add(dempster.combine(*evidence), rows)


def evaluate(
    recordings: Sequence[Recording], setup: Setup, seed: int, nuisances: int, report: Report = silent
) -> Evaluation:
    evaluation = Evaluation(f"Model {setup.detector.version} as it stands. Fires that it was trained on flatter it.")
    usable = prepared(recordings, evaluation.left_out)
    evaluation.add(usable + fresh_nuisances(nuisances, seed), setup, report)
    if nuisances and setup.detection.adapt:
        fires, one_offs = [each for each in usable if each.is_fire], fresh_nuisances(-(-nuisances // 4), seed)
        evaluation.learned = evaluate_learned(fires, one_offs, setup, 2 * nuisances, seed, report)
    return evaluation


def prepared(recordings: Sequence[Recording], left_out: dict[str, str]) -> list[Recording]:
    """The recordings that can be scored, each fire with calm air before it. Notes the rest in `left_out`."""
    left_out |= {r.file: "the index gives no ignition" for r in recordings if r.is_fire and np.isinf(r.ignition_s)}
    usable = [recording for recording in recordings if recording.file not in left_out]
    if not usable:
        raise InputError(
            "there is nothing to measure: the index lists no quiet recording, and no fire with an ignition"
        )
    return [replace(r, nodes=[*map(variants.with_lead_in, r.nodes)]) if r.is_fire else r for r in usable]


def fresh_nuisances(count: int, seed: int, fold: int = 0) -> list[Recording]:
    """`count` of each kind, from dice that no training uses."""
    dice = Dice((seed, 1 + fold))
    return [
        Recording(name, SIMULATED, [simulated(kind, dice) for _ in range(count)])
        for name, kind in NUISANCES.items()
        if count
    ]


def labelled(recordings: Sequence[Recording]) -> Rows:
    """Rows as training labels them, of the recordings as they are."""
    return Rows.join(
        [examples.of_recorded_fire(r, 0, Dice(0)) if r.is_fire else examples.of_quiet(r.nodes) for r in recordings]
    )
