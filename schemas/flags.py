"""What a message says beside its measurements: alarm, fault and test bits, and keys that were not understood."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self
from zlib import crc32

import msgspec
import numpy as np

from schemas.names import MAX_NAME_LENGTH, Name
from schemas.packing import Array, pack

FlagKind = Literal[
    "clear", "alarm", "doubt", "test", "fault", "low-battery", "misnamed", "unitless", "offline", "gateway-offline"
]
ONLINE = "online"  # as the value of one of the last two kinds, it takes that flag back
MOST_FLAGS = 64  # of one reading


class Flag(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """What one key of a device says. It stands until a later reading has a flag with the same key."""

    key: Name
    kind: FlagKind
    value: Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)] = ""  # as sent; if misnamed, the likely channel


FlagSet = tuple[Flag, ...]


class Flags(msgspec.Struct):
    """The flags of many rows. A device repeats itself, so each distinct set is kept once."""

    sets: list[FlagSet]
    code: Array  # int32: each row's place in `sets`

    @classmethod
    def of(cls, rows: Sequence[FlagSet]) -> Self | None:
        """None where no row has a flag."""
        if not any(rows):
            return None
        code_of: dict[FlagSet, int] = {}
        code = np.array([code_of.setdefault(flags, len(code_of)) for flags in rows], np.int32)
        return cls(list(code_of), code)

    @classmethod
    def concatenate(cls, parts: Sequence[Self | None], lengths: Sequence[int]) -> Self | None:
        if not any(parts):
            return None
        code_of: dict[FlagSet, int] = {(): 0}
        codes = [
            np.array([code_of.setdefault(flags, len(code_of)) for flags in part.sets], np.int32)[part.code]
            if part
            else np.zeros(length, np.int32)
            for part, length in zip(parts, lengths, strict=True)
        ]
        return cls(list(code_of), np.concatenate(codes))

    def take(self, rows: Array | slice) -> Self | None:
        used, code = np.unique(self.code[rows], return_inverse=True)
        sets = [self.sets[place] for place in used.tolist()]
        return type(self)(sets, code.astype(np.int32)) if any(sets) else None

    def rows(self) -> list[FlagSet]:
        return [self.sets[place] for place in self.code.tolist()]

    def having(self, *kinds: FlagKind) -> Array:
        """Which rows have a flag of one of these kinds."""
        return np.array([any(flag.kind in kinds for flag in flags) for flags in self.sets], bool)[self.code]

    def digests(self) -> Array:
        """A number for each row that is the same for the same flags in any frame, and 0 for none."""
        return np.array([crc32(pack(flags)) >> 1 if flags else 0 for flags in self.sets], np.int32)[self.code]
