"""Simple fires. They fill in what the recordings lack: other speeds, fuels and sensors. They measure nothing."""

from collections.abc import Callable

from models.simulation.scenes import Dice, Scene, growth


def flaming(reach_s: float = 90, smoke_per_k: float = 0.2, co_per_k: float = 0.6, power: float = 2) -> Scene:
    """The air is 25 K warmer after `reach_s`, and levels off at 100 K."""
    peak_s = reach_s * 4 ** (1 / power)
    heights = 100, min(100 * smoke_per_k, 80), 100 * co_per_k, -35
    return Scene(1.5 * peak_s, *(growth(height, peak_s, power) for height in heights))


def smoldering(reach_s: float = 900, smoke_per_ppm: float = 0.15, power: float = 1.5) -> Scene:
    """CO is up 30 ppm after `reach_s`, and levels off at 180 ppm."""
    peak_s = reach_s * 6 ** (1 / power)
    heights = 3, min(180 * smoke_per_ppm, 80), 180
    return Scene(1.3 * peak_s, *(growth(height, peak_s, power) for height in heights))


def any_flaming(dice: Dice) -> Scene:
    return flaming(dice.scale(15, 1200), dice.scale(0.01, 0.8), dice.scale(0.05, 3), dice.between(1, 2.5))


def any_smoldering(dice: Dice) -> Scene:
    return smoldering(dice.scale(40, 20_000), dice.scale(0.02, 1), dice.between(0.8, 2.5))


FIRES: dict[str, Callable[[Dice], Scene]] = {"flaming": any_flaming, "smoldering": any_smoldering}
