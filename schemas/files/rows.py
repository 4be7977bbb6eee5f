"""What a file's rows become before they are put in order: fixed-size records, whatever the file's format."""

from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

import numpy as np

from schemas.channels import CHANNELS
from schemas.events import Reject, event_id, instant
from schemas.flags import Flags, FlagSet
from schemas.frames import NO_SEQUENCE, RequestBody, Sender
from schemas.messages.batch import Names
from schemas.messages.wall_clocks import WallClocks
from schemas.names import DEFAULT_SITE
from schemas.packing import Array
from schemas.times import YEAR_2000_S

ROW = np.dtype(
    [
        ("arrival_s", np.float64),
        ("stamp_s", np.float64),
        ("sequence", np.int64),
        ("sender", np.int32),
        ("request", np.int32),  # the row stands for this request, and holds no reading
        ("flags", np.int64),  # the place of its set in the catalogue
        ("values", np.float32, len(CHANNELS)),
    ]
)
NO_REQUEST = -1
PART = -2  # in place of a sequence: the row is one channel of a reading whose others have rows of their own

_YEAR_2100_S = 4_102_444_800
_QUOTED_LENGTH = 200


class Catalogue(dict[Names, int]):
    """The senders and requests that rows refer to by number. Names get theirs when they are first looked up."""

    def __init__(self) -> None:
        self.senders: list[Sender] = []
        self.sites: list[str] = []  # of each sender
        self.requests: list[RequestBody] = []
        self.flag_sets: list[FlagSet] = [()]
        self._flag_codes: dict[FlagSet, int] = {(): 0}

    def flag_code(self, flags: FlagSet) -> int:
        if self._flag_codes.setdefault(flags, len(self.flag_sets)) == len(self.flag_sets):
            self.flag_sets.append(flags)
        return self._flag_codes[flags]

    def flag_codes(self, flags: Flags | None) -> Array | int:
        return np.array(list(map(self.flag_code, flags.sets)))[flags.code] if flags else 0

    def codes(self, names: Iterable[Names]) -> Array:
        return np.fromiter(map(self.__getitem__, names), np.int32)

    def __missing__(self, names: Names) -> int:
        # A file may have been through an editor, so spaces around a name and the form of its accents do not count.
        site, node, room, gateway = [normalize("NFC", name.strip()) for name in names]
        tidy = site or DEFAULT_SITE, node or names[1], room, gateway
        if tidy not in self:
            self[tidy] = len(self.senders)
            self.sites.append(tidy[0])
            self.senders.append(tidy[1:])
        return self.setdefault(names, self[tidy])


class Timeline:
    """One file's times, as it is read from top to bottom."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp_clocks, self.received_clocks = WallClocks(in_file=True), WallClocks(in_file=True)
        self.last_s: float | None = None  # the last arrival that can be believed

    def arrivals(self, stamp_s: Array, received_s: Array) -> Array:
        """`received`, or else the stamp. A row with neither, or with a clock decades off, came with the one before."""
        arrival_s = np.where(_believable(received_s) | ~np.isfinite(stamp_s), received_s, stamp_s)
        known = _believable(arrival_s)
        if not known.any() and self.last_s is None:  # times from the start of a test, or no times at all
            arrival_s = np.where(np.isfinite(received_s), received_s, stamp_s)
            known = np.abs(arrival_s) < YEAR_2000_S
            if known.sum() > 1 and np.ptp(arrival_s[known]) == 0:  # a clock that stands still tells no arrival
                known[:] = False
            before_s = arrival_s[known][0] if known.any() else self.path.stat().st_mtime
            return _filled(arrival_s, known, before_s)
        arrival_s = _filled(arrival_s, known, arrival_s[known][0] if self.last_s is None else self.last_s)
        self.last_s = float(arrival_s[-1]) if len(arrival_s) else self.last_s
        return arrival_s

    def reject(self, line: int, reason: str, text: str, arrival_s: float | None = None) -> Reject:
        source = f"{self.path}:{line}"
        time = instant((self.last_s or 0.0) if arrival_s is None else arrival_s)
        text = text.strip()[:_QUOTED_LENGTH]
        return Reject(id=event_id(self.path.name, line, reason), time=time, reason=reason, source=source, message=text)


def new_rows(arrival_s: Array, stamp_s: Array, sender: Array, values: Array) -> Array:
    rows = np.empty(len(sender), ROW)
    rows["arrival_s"], rows["stamp_s"], rows["sender"], rows["values"] = arrival_s, stamp_s, sender, values
    rows["sequence"], rows["request"], rows["flags"] = NO_SEQUENCE, NO_REQUEST, 0
    return rows


def node_of(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _believable(time_s: Array) -> Array:
    return (time_s >= YEAR_2000_S) & (time_s < _YEAR_2100_S)


def _filled(time_s: Array, known: Array, before_s: float) -> Array:
    return time_s if known.all() else np.append(before_s, time_s[known])[known.cumsum()]
