"""Simple fires. They fill in what the recordings lack: other speeds, fuels and sensors. They measure nothing."""

from collections.abc import Callable

import numpy as np

from models.simulation.scenes import Curve, Dice, Scene, growth


def flaming(
    reach_s: float = 90, smoke_per_k: float = 0.2, co_per_k: float = 0.6, power: float = 2, peak_k: float = 100
) -> Scene:
    """The air is 25 K warmer after `reach_s`, and levels off at `peak_k`."""
    peak_s = reach_s * (peak_k / 25) ** (1 / power)
    heights = peak_k, min(peak_k * smoke_per_k, 80), peak_k * co_per_k, -0.35 * peak_k
    return Scene(1.3 * peak_s + 200, *(growth(height, peak_s, power) for height in heights))


def smoldering(reach_s: float = 900, smoke_per_ppm: float = 0.15, power: float = 1.5, peak_ppm: float = 180) -> Scene:
    """CO is up 30 ppm after `reach_s`, and levels off at `peak_ppm`."""
    peak_s = reach_s * (peak_ppm / 30) ** (1 / power)
    heights = peak_ppm / 60, min(peak_ppm * smoke_per_ppm, 80), peak_ppm
    return Scene(1.3 * peak_s + 400, *(growth(height, peak_s, power) for height in heights))


def put_out(fire: Scene, fall_s: float) -> Scene:
    """The same fire, and then the air clearing."""

    def fading(curve: Curve | None) -> Curve | None:
        return curve and (lambda since_s: curve(since_s) * np.exp(np.minimum(fire.duration_s - since_s, 0) / fall_s))

    return Scene(fire.duration_s + 8 * fall_s + 200, *map(fading, fire.curves))


def any_flaming(dice: Dice) -> Scene:
    return flaming(
        dice.scale(15, 10_000), dice.scale(0.01, 0.8), dice.scale(0.05, 3), dice.between(1, 2.5), dice.scale(14, 120)
    )


def any_smoldering(dice: Dice) -> Scene:
    return smoldering(dice.scale(20, 20_000), dice.scale(0.02, 1), dice.between(0.8, 2.5), dice.scale(24, 400))


FIRES: dict[str, Callable[[Dice], Scene]] = {"flaming": any_flaming, "smoldering": any_smoldering}
