"""Everyday events that must raise no alarm, as a ceiling sensor a few metres away would see them.

For scale: 1 %/m is about 1 mg/m3 of soot, a haze that anyone notices; UL 268 allows no alarm on cooking below 4.8 %/m;
and people may work all day in 25 to 35 ppm of CO.
"""

from collections.abc import Callable
from math import log2

from models.simulation.scenes import Curve, Dice, Scene, growth, gusty, pulse, repeated, together

_QUICKEST_AIR_S = 8.0  # a jet of warm air has to reach the ceiling, and warm the sensor


def _warm_jet(dice: Dice, rise_s: float, lasts_s: float, share: float = 1.0) -> Curve:
    """Supply air is at most some 30 K over the room's, and is mixed to a third of that. Slower sources go further."""
    most_k = share * (8.5 + 1.5 * log2(rise_s / _QUICKEST_AIR_S))
    start_up_s = dice.one_of(0, dice.between(0, rise_s))
    return gusty(pulse(dice.between(0.3, 1) * most_k, rise_s, lasts_s, dice.scale(20, 300), start_up_s), dice, 0.3)


def calm(dice: Dice) -> Scene:
    return Scene(1200)


def warm_air(dice: Dice) -> Scene:
    rise_s = dice.scale(_QUICKEST_AIR_S, 240)
    lasts_s = rise_s * dice.scale(1.5, 20)
    return Scene(lasts_s + 60, heat_k=_warm_jet(dice, rise_s, lasts_s))


def door_heater(dice: Dice) -> Scene:
    lasts_s = dice.scale(15, 200)
    every_s = lasts_s * dice.between(1.3, 5)
    jet = _warm_jet(dice, dice.scale(_QUICKEST_AIR_S, 60), lasts_s, 0.9)
    return Scene(4 * every_s, heat_k=repeated(jet, every_s, 4))


def dusty_heater(dice: Dice) -> Scene:
    return Scene(
        700,
        heat_k=_warm_jet(dice, dice.scale(15, 200), 700, 0.75),
        smoke_pct_m=pulse(dice.between(0.1, 1), dice.scale(15, 120), dice.scale(60, 400), 120),
        co_ppm=pulse(dice.between(0, 2), 90, 300, 200),
    )


def oven_door(dice: Dice) -> Scene:
    rise_s, lasts_s = dice.scale(_QUICKEST_AIR_S, 30), dice.scale(10, 90)
    return Scene(
        lasts_s + 90,
        heat_k=_warm_jet(dice, rise_s, lasts_s, 0.9),
        smoke_pct_m=pulse(dice.scale(0.05, 1.5), rise_s, lasts_s, 40),
        co_ppm=pulse(dice.between(0, 3), 2 * rise_s, lasts_s, 60),
        humidity_pct=pulse(dice.between(-5, 25), rise_s, lasts_s, 60),
    )


def sunshine(dice: Dice) -> Scene:
    height_k = dice.between(5, 24)
    peak_s = 60 * height_k / dice.scale(0.1, 1.3)
    return Scene(peak_s + 1200, heat_k=growth(height_k, peak_s, 1), humidity_pct=growth(-height_k, peak_s, 1))


def morning_heating(dice: Dice) -> Scene:
    rise_s = dice.scale(300, 1800)
    return Scene(3 * rise_s, heat_k=pulse(dice.between(5, 17), rise_s, 3 * rise_s, 900, dice.between(0, rise_s)))


def cold_draught(dice: Dice) -> Scene:
    """The danger is the way back up, which the heating may overshoot."""
    open_s, back_s, overshoot = dice.scale(30, 2400), dice.scale(12, 200), dice.one_of(0, dice.between(0, 4))
    chill = pulse(-dice.between(3, 18), dice.scale(10, 90), open_s, back_s)
    heating = pulse(overshoot, open_s, open_s + 300, 200)
    fog = pulse(dice.one_of(0, 0, dice.between(0, 2)), 30, open_s, back_s)
    return Scene(open_s + 5 * back_s, together(chill, heating), fog, None, pulse(dice.between(-15, 25), 40, open_s, 90))


def steam(dice: Dice) -> Scene:
    rise_s, lasts_s = dice.scale(5, 120), dice.scale(20, 900)
    return Scene(
        lasts_s + 90,
        heat_k=pulse(dice.between(0, 5), max(rise_s, 15) * dice.between(1, 3), lasts_s, 100),
        smoke_pct_m=gusty(pulse(dice.between(0.5, 7.5), rise_s, lasts_s, dice.scale(15, 90)), dice, 0.4),
        humidity_pct=pulse(dice.between(15, 55), dice.scale(10, 90), lasts_s, 150),
    )


def dust_cloud(dice: Dice) -> Scene:
    puff = pulse(dice.between(2, 14), dice.scale(1, 6), dice.scale(3, 20), dice.scale(3, 25))
    return Scene(120, smoke_pct_m=repeated(puff, dice.between(20, 60), int(dice.one_of(1, 1, 2))))


def building_work(dice: Dice) -> Scene:
    lasts_s = dice.scale(120, 2400)
    dust = pulse(dice.between(0.5, 5.5), dice.scale(15, 400), lasts_s, 200)
    return Scene(lasts_s + 120, smoke_pct_m=gusty(dust, dice, 0.7))


def aerosol_spray(dice: Dice) -> Scene:
    """A CO cell also answers to the alcohol in it."""
    lasts_s = dice.scale(3, 25)
    return Scene(
        180,
        smoke_pct_m=pulse(dice.between(1, 12), dice.scale(2, 10), lasts_s, dice.scale(10, 70)),
        co_ppm=pulse(dice.one_of(0, dice.between(0, 8)), dice.scale(10, 30), lasts_s + 20, 90),
        humidity_pct=pulse(dice.between(0, 6), 10, lasts_s, 60),
    )


def fog_machine(dice: Dice) -> Scene:
    lasts_s = dice.scale(40, 1800)
    return Scene(
        lasts_s + 150,
        heat_k=pulse(dice.between(0, 2), 200, lasts_s, 300),
        smoke_pct_m=gusty(pulse(dice.between(1, 7.5), dice.scale(8, 200), lasts_s, dice.scale(60, 600)), dice, 0.3),
        co_ppm=pulse(dice.one_of(0, dice.between(0, 2)), 100, lasts_s, 200),
    )


def vaping(dice: Dice) -> Scene:
    every_s, puff = dice.between(15, 70), pulse(dice.scale(0.5, 7), dice.scale(2, 8), 6, dice.scale(6, 30))
    return Scene(7 * every_s, smoke_pct_m=repeated(puff, every_s, 6), co_ppm=pulse(dice.between(0, 1.5), 90, 300, 90))


def frying(dice: Dice) -> Scene:
    peak_s, power, fall_s = dice.scale(180, 1800), dice.between(1, 3.5), dice.scale(100, 600)
    co_ppm = dice.between(0, 5)
    return Scene(
        peak_s + 300,
        heat_k=gusty(pulse(dice.between(0, 7), dice.scale(60, 500), peak_s, 300), dice, 0.2),
        smoke_pct_m=gusty(growth(dice.between(1, 5.2), peak_s, power, fall_s), dice, 0.2),
        co_ppm=growth(co_ppm, peak_s, power, fall_s) if dice.chance(0.7) else pulse(co_ppm, 200, peak_s, fall_s),
        humidity_pct=pulse(dice.between(-5, 20), 200, peak_s, 300),
    )


def burnt_toast(dice: Dice) -> Scene:
    peak_s, power, fall_s = dice.scale(50, 360), dice.between(1.5, 5), dice.scale(60, 400)
    return Scene(
        peak_s + 200,
        heat_k=pulse(dice.between(0, 3), 80, peak_s, 150),
        smoke_pct_m=gusty(growth(dice.between(1, 5.2), peak_s, power, fall_s), dice, 0.2),
        co_ppm=growth(dice.between(0, 6), peak_s * dice.between(1, 1.2), power, fall_s),
    )


def gas_burners(dice: Dice) -> Scene:
    rise_s = dice.scale(60, 600)
    return Scene(
        4 * rise_s,
        heat_k=gusty(pulse(dice.between(1, 8), rise_s * dice.between(0.5, 1), 4 * rise_s, 300), dice, 0.2),
        smoke_pct_m=pulse(dice.between(0, 0.2), rise_s, 4 * rise_s, 300),
        co_ppm=pulse(dice.between(1, 10), rise_s, 4 * rise_s, 300),
        humidity_pct=pulse(dice.between(0, 15), rise_s, 4 * rise_s, 300),
    )


def _fumes(dice: Dice, rise_s: float, smoke_pct_m: float, co_ppm: float, heat_k: float = 0.0) -> Scene:
    """One source of smoke, CO and heat. A CO cell answers later than the others."""
    lasts_s, fall_s = rise_s * dice.scale(1.5, 12), dice.scale(100, 600)
    return Scene(
        lasts_s + 200,
        heat_k=pulse(heat_k, rise_s, lasts_s, fall_s),
        smoke_pct_m=gusty(pulse(smoke_pct_m, rise_s * dice.scale(0.5, 1.3), lasts_s, fall_s), dice, 0.4),
        co_ppm=pulse(co_ppm, rise_s, lasts_s, fall_s, dice.between(0, 40)),
    )


def tobacco(dice: Dice) -> Scene:
    return _fumes(dice, dice.scale(30, 300), dice.between(0.2, 1.5), dice.between(0.5, 5.5))


def candles(dice: Dice) -> Scene:
    return _fumes(dice, dice.scale(150, 1200), dice.between(0.1, 1), dice.between(0.5, 4), dice.between(0, 2))


def welding(dice: Dice) -> Scene:
    return _fumes(dice, dice.scale(15, 150), dice.between(0.5, 3.5), dice.between(0.5, 7), dice.between(0, 3))


def diesel_exhaust(dice: Dice) -> Scene:
    return _fumes(dice, dice.scale(15, 150), dice.between(0.1, 1), dice.between(2, 12), dice.between(0, 2.5))


def petrol_exhaust(dice: Dice) -> Scene:
    """Also a propane forklift, or a floor polisher."""
    return _fumes(dice, dice.scale(15, 600), dice.between(0, 0.15), dice.between(3, 32), dice.between(0, 2))


def solvent(dice: Dice) -> Scene:
    """Cleaning alcohol, or hydrogen from batteries on charge, which a CO cell takes for CO."""
    return _fumes(dice, dice.scale(10, 1500), 0, dice.between(3, 30))


def outdoor_haze(dice: Dice) -> Scene:
    return _fumes(dice, dice.scale(600, 3000), dice.between(0.05, 0.5), dice.between(0, 5))


def sensor_step(dice: Dice) -> Scene:
    """A knock, a recalibration or an insect: one channel jumps, and stays a while."""
    lasts_s = dice.scale(3, 900)
    heights = [dice.between(-6, 6), dice.between(0.5, 7), dice.between(2, 30)]
    curves: list[Curve | None] = [None, None, None]
    channel = int(dice.one_of(0, 1, 2))
    curves[channel] = pulse(heights[channel], 0.01, lasts_s, dice.scale(0.1, 10))
    return Scene(lasts_s + 60, *curves)


def anything_mild(dice: Dice) -> Scene:
    """What no other kind has thought of: a little of each, in any shape and order."""
    pace_s = dice.scale(20, 900)

    def curve(most: float) -> Curve:
        height, own_s = dice.between(0, most), pace_s * dice.scale(0.5, 2)
        if dice.chance(0.5):
            return gusty(growth(height, own_s, dice.between(0.7, 3), dice.scale(20, 2000)), dice, 0.5)
        return repeated(pulse(height, own_s / 2, own_s * dice.scale(0.5, 5), dice.scale(20, 600)), 2 * own_s, 2)

    return Scene(5 * pace_s, curve(5), curve(4.5), curve(5))


NUISANCES: dict[str, Callable[[Dice], Scene]] = {
    kind.__name__.replace("_", " "): kind
    for kind in (
        *(calm, warm_air, door_heater, dusty_heater, oven_door, sunshine, morning_heating, cold_draught),
        *(steam, dust_cloud, building_work, aerosol_spray, fog_machine, vaping, frying, burnt_toast, gas_burners),
        *(tobacco, candles, welding, diesel_exhaust, petrol_exhaust, solvent, outdoor_haze, sensor_step, anything_mild),
    )
}
