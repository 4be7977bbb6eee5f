"""What tells a fire from a tester, which gives one sign of fire at one node, and stops when that has passed."""

import numpy as np

from schemas.channels import CO_SIGNAL, FIRE_SIGNALS, HEAT_SIGNAL, SIGNALS
from streams.stages.decision.episodes import MOVE_SHARE, NOTABLE_RISES, SURGE_NOTABLE_RISES, fresh_values
from streams.stages.decision.ledger import Trial

_SIGNS = np.array(["heat" if it is HEAT_SIGNAL else "CO" if it is CO_SIGNAL else "smoke" for it in FIRE_SIGNALS])
_NOTABLE = np.array(NOTABLE_RISES)


def growing_signs(trial: Trial, episode: np.void, now_s: float) -> list[str]:
    """Note what has grown since the last check, and name what has grown too high to be another's side effect."""
    before = np.array(trial.rises or [0.0] * len(SIGNALS))
    rises = episode["highest"] - episode["baselines"]
    grown = rises - before >= np.maximum(_NOTABLE, MOVE_SHARE * before)
    if grown.any():
        trial.rises, trial.grew_s = np.where(grown, rises, before).tolist(), now_s
    return list(dict.fromkeys(_SIGNS[grown & (rises >= SURGE_NOTABLE_RISES * _NOTABLE)].tolist()))


def shows_the_tester(trial: Trial, episode: np.void) -> bool:
    """Whether a node was set off through its air, and measures enough to have seen a second sign."""
    return bool(trial.rises) and len(set(_SIGNS[~np.isnan(fresh_values(episode)[list(SIGNALS)])])) > 1
