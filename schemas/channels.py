"""What a node can measure, each described in one record.

Every channel has a `Channel`. One that is followed over time, with a baseline and rises, also has a `Signal`.
Compiled code freezes these figures: after changing one, delete Numba's cache (`__pycache__/*.nbi`).
"""

from math import inf
from typing import NamedTuple

Range = tuple[float, float]


class Channel(NamedTuple):
    """A column of every `values` array."""

    name: str
    label: str
    unit: str
    possible: Range
    restless: Range = (inf, inf)  # values that cannot stand still for hours: neither at rest nor at full scale
    decimals: int = 0
    shows_fire: bool = True

    def said(self, value: float) -> str:
        """
        >>> DESCRIBED[SMOKE].said(1.94)
        '1.9 %/m'
        """
        return f"{value:.{self.decimals}f} {self.unit}".rstrip()


DESCRIBED = (
    Channel("temperature_c", "temperature", "°C", (-60, 1400), restless=(-60, 1400), decimals=1),
    Channel("smoke_pct_m", "smoke", "%/m", (-5, 100), restless=(0.5, 15), decimals=1),
    Channel("co_ppm", "CO", "ppm", (-20, 9990), restless=(5, 200)),
    Channel("humidity_pct", "humidity", "%", (0, 105), restless=(1, 99), shows_fire=False),
    Channel("pm1_ugm3", "PM1", "µg/m³", (0, 20_000), restless=(20, 499)),
    Channel("pm25_ugm3", "PM2.5", "µg/m³", (0, 20_000), restless=(20, 499)),
    Channel("pm10_ugm3", "PM10", "µg/m³", (0, 20_000), restless=(20, 499)),
    Channel("pm05_cm3", "PM0.5 count", "/cm³", (0, 1e7)),
    Channel("pm1_cm3", "PM1 count", "/cm³", (0, 1e7)),
    Channel("voc_ppb", "VOC", "ppb", (0, 65_000)),
    Channel("h2_ppm", "hydrogen", "ppm", (-20, 40_000), decimals=1),
    Channel("co2_ppm", "CO₂", "ppm", (0, 60_000), restless=(450, 1999), shows_fire=False),
    Channel("battery_pct", "battery", "%", (0, 100), shows_fire=False),
    Channel("device_alarm", "the device's own alarm", "", (0, 1)),
)
CHANNELS = tuple(channel.name for channel in DESCRIBED)
(
    TEMPERATURE,
    SMOKE,
    CO,
    HUMIDITY,
    PM1,
    PM25,
    PM10,
    PM05_COUNT,
    PM1_COUNT,
    VOC,
    H2,
    CO2,
    BATTERY,
    DEVICE_ALARM,
) = range(len(CHANNELS))


class Normal(NamedTuple):
    """The bounds on what a room may learn as a signal's normal level and noise."""

    highest_level: float
    highest_noise: float
    wildest: float  # a reading counts as at most this far from its baseline
    least_change: float
    slight_noise: float  # below this, twice the noise is no change
    unlike_levels: float  # two rooms this far apart are not alike
    decimals: int


class Signal(NamedTuple):
    """How a channel is followed over time. Amounts are in the channel's unit."""

    channel: int
    rise_unit: str
    horizons_s: tuple[float, ...]  # of its running means; the first is its present value
    drift_bound: float  # how far above clean air its baseline can go
    freezing_rise: float  # the baseline stands still above it
    jump: float  # a larger step from rest waits for the next reading
    notable_rise: float  # the least that is worth a mention
    normal: Normal
    clean: float = 0.0
    level_mean: int = 2  # which mean is its level: smoke and gas are noisy, and a puff is not a level
    drift_is_fault: bool = False  # a hot room or polluted air is no fault of the sensor

    @property
    def described(self) -> Channel:
        return DESCRIBED[self.channel]


_SMOKE_HORIZONS_S = (4, 15, 45, 130, 400, 1200)
HEAT_SIGNAL = Signal(
    TEMPERATURE,
    rise_unit="K",
    horizons_s=(0.5, 3, 9, 27, 100, 600),
    drift_bound=25,
    freezing_rise=3,
    jump=2,
    notable_rise=2,
    normal=Normal(
        highest_level=45, highest_noise=6, wildest=15, least_change=3, slight_noise=1, unlike_levels=15, decimals=1
    ),
    clean=20,
    level_mean=0,
)
SMOKE_SIGNAL = Signal(
    SMOKE,
    rise_unit="%/m",
    horizons_s=_SMOKE_HORIZONS_S,
    drift_bound=2,
    freezing_rise=0.3,
    jump=1.5,
    notable_rise=0.5,
    normal=Normal(
        highest_level=2, highest_noise=1, wildest=3, least_change=0.25, slight_noise=0.05, unlike_levels=2, decimals=2
    ),
    drift_is_fault=True,
)
CO_SIGNAL = Signal(
    CO,
    rise_unit="ppm",
    horizons_s=(6, 20, 60, 150, 400, 1200),
    drift_bound=10,
    freezing_rise=1.5,
    jump=3,
    notable_rise=3,
    normal=Normal(
        highest_level=15, highest_noise=5, wildest=15, least_change=2, slight_noise=0.5, unlike_levels=6, decimals=1
    ),
    drift_is_fault=True,
)
PM_SIGNAL = Signal(
    PM25,
    rise_unit="µg/m³",
    horizons_s=_SMOKE_HORIZONS_S,
    drift_bound=300,
    freezing_rise=50,
    jump=250,
    notable_rise=50,
    normal=Normal(
        highest_level=300,
        highest_noise=100,
        wildest=300,
        least_change=30,
        slight_noise=15,
        unlike_levels=120,
        decimals=0,
    ),
)
HUMIDITY_SIGNAL = Signal(
    HUMIDITY,
    rise_unit="%",
    horizons_s=_SMOKE_HORIZONS_S,
    drift_bound=200,
    freezing_rise=10,
    jump=10,
    notable_rise=10,
    normal=Normal(
        highest_level=100, highest_noise=30, wildest=50, least_change=10, slight_noise=3, unlike_levels=40, decimals=0
    ),
)

FIRE_SIGNALS = (HEAT_SIGNAL, SMOKE_SIGNAL, CO_SIGNAL, PM_SIGNAL)  # in the order of every `baselines` array
SIGNALS = tuple(signal.channel for signal in FIRE_SIGNALS)  # their channels
