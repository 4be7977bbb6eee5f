"""Many messages' readings in columns, before they are parted by site."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime
from itertools import chain, compress, count
from operator import attrgetter
from typing import Any, Self, TypeVar

import msgspec
import numpy as np

from schemas.channels import CHANNELS
from schemas.config.settings import Config
from schemas.flags import Flags
from schemas.messages.stamps import epoch_s, is_local, seconds
from schemas.messages.wall_clocks import RepeatedHourError, WallClocks
from schemas.packing import Array

K = TypeVar("K", bound=Hashable)
Names = tuple[str, str, str, str]  # site, node, room, gateway
Stamp = datetime | float | None


class Batch(msgspec.Struct):
    """A row for each reading."""

    place: Array  # of each row's message
    names: list[Names]
    time: list[Stamp]
    received: list[Stamp]
    time_zone: list[str | None]  # of times with no offset; the site's where None
    sequence: Array
    values: Array
    flags: Flags | None = None

    def __len__(self) -> int:
        return len(self.place)

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """In the order of their places. Rows of one place keep the order of the parts."""
        parts = [part for part in parts if len(part)]
        if not parts:
            return cls(
                np.empty(0, int), [], [], [], [], np.empty(0, np.int64), np.empty((0, len(CHANNELS)), np.float32)
            )
        if len(parts) == 1:
            return parts[0]
        joined = cls(
            np.concatenate([part.place for part in parts]),
            list(chain.from_iterable(part.names for part in parts)),
            list(chain.from_iterable(part.time for part in parts)),
            list(chain.from_iterable(part.received for part in parts)),
            list(chain.from_iterable(part.time_zone for part in parts)),
            np.concatenate([part.sequence for part in parts]),
            np.concatenate([part.values for part in parts]),
            Flags.concatenate([part.flags for part in parts], list(map(len, parts))),
        )
        return joined.take(joined.place.argsort(kind="stable"))

    def take(self, rows: Array) -> Self:
        places = rows.tolist()
        return type(self)(
            self.place[rows],
            [self.names[row] for row in places],
            [self.time[row] for row in places],
            [self.received[row] for row in places],
            [self.time_zone[row] for row in places],
            self.sequence[rows],
            self.values[rows],
            self.flags and self.flags.take(rows),
        )

    def instants(self, stamps: list[Any], arrival_s: Array, config: Config, clocks: WallClocks) -> Array:
        """One stamp for each row, as epoch seconds."""
        kinds = set(map(type, stamps))
        if datetime not in kinds:
            return epoch_s(np.array(stamps, np.float64))
        if len(kinds) == 1 and all(map(attrgetter("tzinfo"), stamps)):
            return np.fromiter(map(datetime.timestamp, stamps), np.float64, len(stamps))
        stamp_s = np.fromiter(map(seconds, stamps), np.float64, len(stamps))
        stamp_s = np.where([type(stamp) is float for stamp in stamps], epoch_s(stamp_s), stamp_s)
        by_zone = defaultdict(list)
        for row in compress(count(), map(is_local, stamps)):
            by_zone[self.time_zone[row] or config.site(self.names[row][0]).time_zone].append(row)
        for zone, local in by_zone.items():
            nodes = np.array([hash(self.names[row][:2]) for row in local])
            try:
                stamp_s[local] = clocks.instants(stamp_s[local], zone, arrival_s[local], nodes)
            except RepeatedHourError as error:
                raise RepeatedHourError(local[error.row], zone) from None
        return stamp_s


def coded(keys: Iterable[K], length: int) -> tuple[list[K], Array]:
    """The distinct keys in order of appearance, and each key's place among them."""
    code_of: dict[K, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, keys), np.int32, length)
    return list(code_of), codes


def groups(group: Array) -> list[Array]:
    """The places of the zeros, of the ones, and so on."""
    order, ends = group.argsort(kind="stable"), np.bincount(group).cumsum().tolist()
    return [order[part] for part in map(slice, [0, *ends], ends)]
