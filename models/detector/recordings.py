"""Recordings to train on and to measure by: a folder's index, and simulated ones in the same form."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from schemas.config.settings import Config
from schemas.files.readings import read_readings
from schemas.files.tables import read_table
from schemas.packing import Array

FIRE_KINDS = ("flaming", "smoldering")
REAL_ALARMS = ("photoelectric_alarm", "ionization_alarm")


@dataclass(frozen=True)
class Series:
    """One node's readings, in order of time."""

    node: str
    time_s: Array
    values: Array

    def take(self, rows: Array | slice) -> "Series":
        return Series(self.node, self.time_s[rows], self.values[rows])


@dataclass(frozen=True)
class Recording:
    name: str
    kind: str
    nodes: list[Series]
    folder: str = ""
    ignition_s: float = np.inf
    flaming_s: float = np.inf
    real_alarms_s: dict[str, float] = field(default_factory=dict)

    @property
    def is_fire(self) -> bool:
        return self.kind in FIRE_KINDS


def read_recordings(folder: Path, config: Config) -> list[Recording]:
    index = read_table(folder / "index.csv")
    marks = {name: index.times(name) for name in ("ignition", "flaming", *REAL_ALARMS)}
    recordings = []
    for row, (file, kind) in enumerate(zip(index.texts("file"), index.texts("kind"), strict=True)):
        readings = read_readings(folder / file, config)
        names = np.array([sender[0] for sender in readings.senders])[readings.sender]
        nodes = [Series(n, readings.stamp_s[names == n], readings.values[names == n]) for n in np.unique(names)]
        own = {name: float(times[row]) for name, times in marks.items() if np.isfinite(times[row])}
        ignition_s, flaming_s = own.pop("ignition", np.inf), own.pop("flaming", np.inf)
        recordings.append(
            Recording(Path(file).name.split(".")[0], kind, nodes, Path(file).parent.name, ignition_s, flaming_s, own)
        )
    return recordings
