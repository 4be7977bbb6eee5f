"""Recordings to train on and to measure by: the files that a folder's index lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from models.progress import Report, silent
from models.sensors import health
from schemas.config.settings import Config
from schemas.errors import InputError
from schemas.files.readings import read_readings
from schemas.files.tables import read_table
from schemas.packing import Array

FIRE_KINDS, QUIET_KINDS = ("flaming", "smoldering"), ("ambient", "nuisance")
REAL_ALARMS = ("photoelectric_alarm", "ionization_alarm")
_LONGEST_INTERVAL_S = 330.0  # a longer one is an outage, and no time was watched in it


@dataclass(frozen=True)
class Series:
    """One node's readings, in order of time."""

    node: str
    time_s: Array
    values: Array

    def take(self, rows: Array | slice) -> "Series":
        return Series(self.node, self.time_s[rows], self.values[rows])

    @property
    def first_values(self) -> Array:
        """Each channel's first value, and NaN where it has none."""
        return np.asarray(self.values[np.isfinite(self.values).argmax(axis=0), np.arange(self.values.shape[1])])

    @property
    def watched_s(self) -> float:
        intervals_s = np.diff(self.time_s)
        return float(intervals_s[intervals_s <= _LONGEST_INTERVAL_S].sum())


@dataclass(frozen=True)
class Recording:
    file: str  # as the index has it
    kind: str
    nodes: list[Series]
    setting: str = ""  # the room and material: recordings that share it are repeats of one test
    ignition_s: float = np.inf
    flaming_s: float = np.inf
    real_alarms_s: dict[str, float] = field(default_factory=dict)

    @property
    def is_fire(self) -> bool:
        return self.kind in FIRE_KINDS

    @property
    def is_cooking(self) -> bool:
        return "cooking" in self.setting.lower()

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.file).parent)


def read_recordings(folder: Path, config: Config, skip: Sequence[str] = (), report: Report = silent) -> list[Recording]:
    """All that `folder`/index.csv lists, except the files whose names begin with one of `skip`."""
    if not (folder / "index.csv").is_file():
        raise InputError(
            f"{folder} is not a folder with an index.csv, which lists the recordings under the header "
            "file,kind,ignition, as in march.csv,ambient,"
        )
    index = read_table(folder / "index.csv")
    files, kinds = index.texts("file"), [kind.lower().replace("smould", "smold") for kind in index.texts("kind")]
    described = [index.texts(column) for column in ("room", "material") if column in index]
    marks = {name: index.times(name) for name in ("ignition", "flaming", *REAL_ALARMS) if name in index}
    for prefix in skip:
        if not any(file.startswith(prefix) for file in files):
            raise InputError(f"no file in {index.path} begins with {prefix!r}, so there is nothing to skip")
    recordings = []
    for row, (file, kind) in enumerate(zip(files, kinds, strict=True)):
        report("Reading recordings", row + 1, len(files))
        if file.startswith(tuple(skip)):
            continue
        if kind not in FIRE_KINDS + QUIET_KINDS:
            raise index.error(row, f"the kind {kind!r} is not one of {', '.join(FIRE_KINDS + QUIET_KINDS)}")
        if not (folder / file).is_file():
            raise index.error(row, f"there is no file {file!r}")
        if file in files[:row]:
            raise index.error(row, f"{file} is listed twice")
        own = {name: float(times[row]) for name, times in marks.items() if np.isfinite(times[row])}
        ignition_s = own.pop("ignition", np.inf)
        flaming_s = own.pop("flaming", ignition_s if kind == "flaming" else np.inf)
        nodes = _read_nodes(folder / file, config)
        first_s, last_s = min(node.time_s[0] for node in nodes), max(node.time_s[-1] for node in nodes)
        if np.isfinite(ignition_s) and not first_s - 3600 <= ignition_s < last_s:
            raise index.error(row, f"the ignition lies outside {file}; give it on the same clock as the readings")
        setting = " ".join(column[row] for column in described)
        recordings.append(Recording(file, kind, nodes, setting, ignition_s, flaming_s, own))
    return recordings


def _read_nodes(path: Path, config: Config) -> list[Series]:
    readings = read_readings(path, config)
    time_s = np.where(np.isfinite(readings.stamp_s), readings.stamp_s, readings.arrival_s)
    names, node_of = np.unique([node for node, _, _ in readings.senders], return_inverse=True)
    order = np.lexsort((time_s, node_of[readings.sender]))
    node, time_s = node_of[readings.sender[order]].astype(np.int32), time_s[order]
    values, _, _ = health.screen(health.new_nodes(len(names)), node, time_s, readings.values[order])
    return [Series(str(name), time_s[node == place], values[node == place]) for place, name in enumerate(names)]
