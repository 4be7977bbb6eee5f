"""Local times as instants, through the hour that comes twice."""

from datetime import timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from schemas.messages.stamps import LATEST_S, WALL_EPOCH
from schemas.packing import Array
from schemas.times import DAY_S

_MOST_NODES = 1_000_000


class RepeatedHourError(ValueError):
    def __init__(self, row: int, zone: str) -> None:
        super().__init__(f"this local time came twice in {zone}, and the rows are out of order; add offsets from UTC")
        self.row = row


class WallClocks:
    """Turns local times into instants.

    When summer time ends, an hour comes twice. A time in it is the one nearer to its arrival. Where the arrival
    tells nothing, it is the earlier one until its node's clock steps back, and the later one from then on.
    """

    def __init__(self, in_file: bool = False) -> None:
        """A file may also run from newest to oldest, and is refused where its order does not tell."""
        self._in_file, self._trend = in_file, 0.0
        self._seen: dict[tuple[int, float], tuple[float, int]] = {}  # by node and day: last time, steps back

    def instants(self, wall_s: Array, zone: str, arrival_s: Array, node: Array) -> Array:
        """`node` is any number that tells the rows' nodes apart."""
        if self._in_file:
            self._trend += np.nansum(np.sign(np.diff(wall_s)))
        quarters, quarter = np.unique(np.nan_to_num(wall_s) // 900, return_inverse=True)
        offsets = np.array([_offsets_s(zone, start) for start in (quarters * 900).tolist()]).reshape(-1, 2)
        earlier, later = wall_s - offsets[quarter, 0], wall_s - offsets[quarter, 1]
        for row in np.flatnonzero(later > earlier).tolist():
            gap_s, lead_s = later[row] - earlier[row], arrival_s[row] - earlier[row]
            if -gap_s < lead_s < 2 * gap_s:
                repeated = lead_s > gap_s / 2
            else:
                steps = self._steps_back(int(node[row]), wall_s[row], gap_s)
                repeated = bool(steps) != (self._trend < 0)
                if steps > 1 and self._in_file:
                    raise RepeatedHourError(row, zone)
            if repeated:
                earlier[row] = later[row]
        return np.asarray(earlier)

    def _steps_back(self, node: int, wall_s: float, gap_s: float) -> int:
        if len(self._seen) > _MOST_NODES:
            self._seen.clear()
        key = node, wall_s // DAY_S
        last_s, steps = self._seen.get(key, (wall_s, 0))
        steps += (wall_s - last_s if self._trend < 0 else last_s - wall_s) >= gap_s / 2
        self._seen[key] = wall_s, steps
        return steps


@lru_cache(maxsize=4096)
def _offsets_s(zone: str, wall_s: float) -> tuple[float, ...]:
    """A local time's offset from UTC the first time that the clocks show it, and the second."""
    local = (WALL_EPOCH + timedelta(seconds=min(max(wall_s, 0), LATEST_S))).replace(tzinfo=ZoneInfo(zone))
    return tuple((local.replace(fold=fold).utcoffset() or timedelta()).total_seconds() for fold in (0, 1))
