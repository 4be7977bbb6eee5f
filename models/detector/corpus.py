"""What a detector is trained on: the usable recordings and the simulator's rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.detector import examples
from models.detector.examples import Rows
from models.detector.recordings import Recording
from models.evidence.dempster import FLAMING, SMOLDERING
from models.progress import Report, silent
from models.simulation.fires import FIRES
from models.simulation.nuisances import NUISANCES
from models.simulation.scenes import Dice
from schemas.errors import InputError

LEAST_FIRES, LEAST_QUIET_S = 4, 3600.0
_NUISANCES_TO_LEARN, _NUISANCES_TO_CALIBRATE = 2000, 1200  # of each kind
_SIMULATED_FIRES, _SIMULATED_FIRES_SHARE = 2000, 0.35  # of each kind; and of all fires' weight
_COPIES = 12


@dataclass(frozen=True)
class Corpus:
    fires: dict[str, Rows]  # by file
    settings: dict[str, str]  # of each fire
    quiet: dict[str, Rows]  # by file
    simulated_fires: Rows
    nuisances: dict[str, Rows]  # by kind
    other_nuisances: dict[str, Rows]  # never learned from
    left_out: dict[str, str]  # why, by file

    @classmethod
    def gather(cls, recordings: Sequence[Recording], seed: int, effort: float = 1, report: Report = silent) -> Self:
        """Raises InputError for recordings that cannot give a sound model."""
        dice = Dice((seed, 0))
        fires, quiet, left_out = _recorded_rows(recordings, round(_COPIES * effort), dice)
        _require_enough(recordings, fires, quiet, left_out)
        nuisances, others = {}, {}
        for name, kind in NUISANCES.items():
            nuisances[name] = examples.of_nuisances(kind, round(_NUISANCES_TO_LEARN * effort), dice)
            others[name] = examples.of_nuisances(kind, round(_NUISANCES_TO_CALIBRATE * effort), dice)
            report("Simulating nuisances", len(nuisances), len(NUISANCES))
        simulated = [
            examples.of_simulated_fires(FIRES[name], label, round(_SIMULATED_FIRES * effort), dice)
            for name, label in (("flaming", FLAMING), ("smoldering", SMOLDERING))
        ]
        settings = {recording.file: f"{recording.kind} {recording.setting}" for recording in recordings}
        return cls(fires, settings, quiet, Rows.join(simulated), nuisances, others, left_out)

    def without(self, names: set[str]) -> Self:
        """Less some files, or some kinds of nuisance."""

        def rest(parts: dict[str, Rows]) -> dict[str, Rows]:
            return {name: rows for name, rows in parts.items() if name not in names}

        return replace(
            self,
            fires=rest(self.fires),
            quiet=rest(self.quiet),
            nuisances=rest(self.nuisances),
            other_nuisances=rest(self.other_nuisances),
        )

    def fire_rows(self) -> Rows:
        """Repeats of one test share a weight. A recorded fire is one series here, so that validation keeps it whole."""
        repeats = Counter(self.settings[file] for file in self.fires)
        share = (1 - _SIMULATED_FIRES_SHARE) / len(repeats)
        recorded = [
            replace(rows, weights=rows.weights * share / repeats[self.settings[file]], series=rows.series * 0)
            for file, rows in self.fires.items()
        ]
        weights = self.simulated_fires.weights
        return Rows.join(
            [*recorded, replace(self.simulated_fires, weights=weights * _SIMULATED_FIRES_SHARE / weights.sum())]
        )

    def quiet_rows(self) -> Rows:
        return Rows.join([*self.quiet.values(), *self.nuisances.values()])


def _recorded_rows(
    recordings: Sequence[Recording], copies: int, dice: Dice
) -> tuple[dict[str, Rows], dict[str, Rows], dict[str, str]]:
    fires, quiet, left_out = {}, {}, {}
    for recording in recordings:
        if not recording.is_fire and examples.shows_fire(recording.nodes, examples.PLAIN_SIGNS):
            left_out[recording.file] = "it looks so much like a fire that a model which ignored it would miss real ones"
        elif not recording.is_fire:
            quiet[recording.file] = examples.of_quiet(recording.nodes)
        elif np.isinf(recording.ignition_s):
            left_out[recording.file] = "the index gives no ignition"
        elif examples.shows_fire(recording.nodes, examples.EARLY_SIGNS, recording.ignition_s):
            fires[recording.file] = examples.of_recorded_fire(recording, copies, dice)
        else:
            left_out[recording.file] = "no node shows enough heat, smoke or CO after the ignition"
    return fires, quiet, left_out


def _require_enough(
    recordings: Sequence[Recording], fires: dict[str, Rows], quiet: dict[str, Rows], left_out: dict[str, str]
) -> None:
    def first_left_out(is_fire: bool) -> str:
        files = [r.file for r in recordings if r.is_fire == is_fire and r.file in left_out]
        return f" ({files[0]} is left out because {left_out[files[0]]})" if files else ""

    if len(fires) < LEAST_FIRES:
        raise InputError(
            f"training needs at least {LEAST_FIRES} usable fires, to learn from some and check on others, "
            f"and there are {len(fires)}{first_left_out(True)}; without fires, keep the shipped model, try it on your "
            "recordings with `evaluate detector`, and give the rooms where it errs a profile"
        )
    quiet_s = sum(node.watched_s for recording in recordings if recording.file in quiet for node in recording.nodes)
    if quiet_s < LEAST_QUIET_S:
        raise InputError(
            f"training needs at least {LEAST_QUIET_S / 60:.0f} minutes of ambient or nuisance recordings, to learn "
            f"what is no fire on these sensors, and there are {quiet_s / 60:.0f}{first_left_out(False)}"
        )
