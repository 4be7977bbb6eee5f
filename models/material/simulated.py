"""Invented smoke signatures for the demo and the tests. They are plausible, but none was measured.

`python -m models.material.simulated` rebuilds the demo's model.
"""

from pathlib import Path

import numpy as np

from models.material.model import UNKNOWN, MaterialModel
from models.material.samples import Samples, join
from schemas.packing import Array, save

DEMO_MODEL = Path(__file__).with_name("simulated.model")
COLUMNS = ("co_ppm", "h2_ppm", "voc_ppb", "pm05_cm3", "pm1_cm3")
CLEAN_AIR = np.array([0.4, 0.5, 100, 30, 5])
RISE_PER_CO_PPM = {
    "wood": (1, 0.10, 160, 500, 260),
    "cable": (1, 0.03, 420, 900, 1400),
    "cotton": (1, 0.28, 45, 220, 50),
    "candle": (1, 0.05, 30, 2600, 90),
}
MOST_CO_RISE_PPM = 500
SCATTER = 0.2  # of each value's logarithm


def material_readings(material: str, co_rise_ppm: float) -> dict[str, float]:
    """What a node reads when this material's smoke has raised its CO by so much; clean air at 0.

    >>> material_readings("cotton", 10)
    {'co_ppm': 10.4, 'h2_ppm': 3.3, 'voc_ppb': 550.0, 'pm05_cm3': 2230.0, 'pm1_cm3': 505.0}
    """
    return dict(zip(COLUMNS, _levels(material, np.array([co_rise_ppm]))[0].round(3).tolist(), strict=True))


def simulate(rows_each: int = 120, seed: int = 0, gain: Array | float = 1.0) -> Samples:
    """A table over `COLUMNS` whose labels say that they are simulated. `gain`, by column, makes it another room's."""
    random = np.random.default_rng(seed)
    rises = np.exp(random.uniform(0, np.log(MOST_CO_RISE_PPM), (len(RISE_PER_CO_PPM), rows_each)))
    rows = np.concatenate([_levels(material, rise) for material, rise in zip(RISE_PER_CO_PPM, rises, strict=True)])
    labels = np.repeat([f"{material} (simulated)" for material in RISE_PER_CO_PPM], rows_each).astype(object)
    return Samples(rows * gain * random.lognormal(0, SCATTER, rows.shape), labels, np.full(len(rows), "simulated"))


def train_demo_model() -> MaterialModel:
    """On the simulated table and on clean air, so that a fire whose smoke has not arrived is "unknown"."""
    from models.material.training import train_material

    air = CLEAN_AIR * np.random.default_rng(1).lognormal(0, SCATTER, (60, len(COLUMNS)))
    clean = Samples(air, np.full(len(air), UNKNOWN, object), np.full(len(air), "simulated"))
    return train_material({name: name for name in COLUMNS}, join(simulate(), clean))[0]


def _levels(material: str, co_rise_ppm: Array) -> Array:
    levels: Array = CLEAN_AIR + np.outer(np.maximum(co_rise_ppm, 0), RISE_PER_CO_PPM[material])
    return levels


if __name__ == "__main__":
    save(train_demo_model(), DEMO_MODEL)
