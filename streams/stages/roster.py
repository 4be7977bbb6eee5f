"""Fixed-size records by name, in arrays that the models update in place."""

from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np

from schemas.packing import Array, brought_forward


def backlog_of(node: str) -> str:
    """A node's old readings are followed under a name of their own, so that they leave the live state alone."""
    return f"{node}\0backlog"


class Roster(msgspec.Struct, dict=True):
    """Each name has one slot, the same in every table. Tables are replaced as they grow: look them up anew.

    >>> roster = Roster.of(visits=np.zeros(1, int))
    >>> slots = roster.slots(["a", "b", "a"])
    >>> np.add.at(roster["visits"], slots, 1)
    >>> roster.remove("b")
    []
    >>> roster.names, roster["visits"].tolist()
    (['a'], [2])
    """

    blanks: dict[str, Array]  # one new record for each table
    tables: dict[str, Array]  # longer than `names`, so that they seldom have to grow
    names: list[str]

    def __post_init__(self) -> None:
        self._slots = {name: slot for slot, name in enumerate(self.names)}
        self._in_use = {key: table[: len(self.names)] for key, table in self.tables.items()}

    @classmethod
    def of(cls, **blanks: Array) -> Self:
        return cls(blanks, {key: blank[:0] for key, blank in blanks.items()}, [])

    def bring_forward(self, layout: Self) -> None:
        """Give stored tables the layout of an empty roster. New tables and fields get their defaults."""
        length = max(map(len, self.tables.values()))
        self.blanks, stored = layout.blanks, self.tables
        self.tables = {
            key: brought_forward(stored[key], blank) if key in stored else blank.repeat(length, axis=0)
            for key, blank in self.blanks.items()
        }
        self.__post_init__()

    def __getitem__(self, table: str) -> Array:
        return self._in_use[table]

    def __contains__(self, name: str) -> bool:
        return name in self._slots

    def slot(self, name: str) -> int:
        return self._slots[name]

    def slots(self, names: list[str]) -> Array:
        """The slot of each name; a new name gets blank records."""
        try:
            return np.fromiter(map(self._slots.__getitem__, names), np.int32, len(names))
        except KeyError:
            self._add(name for name in dict.fromkeys(names) if name not in self._slots)
            return self.slots(names)

    def remove(self, *names: str) -> list[str]:
        """Forget names. The last ones take their slots, and are given back."""
        freed = {self._slots.pop(name) for name in names if name in self._slots}
        kept = len(self.names) - len(freed)
        holes = sorted(slot for slot in freed if slot < kept)
        moved = [slot for slot in range(kept, len(self.names)) if slot not in freed]
        for key, table in self.tables.items():
            table[holes] = table[moved]
            table[kept : len(self.names)] = self.blanks[key][0]
            self._in_use[key] = table[:kept]
        for hole, slot in zip(holes, moved, strict=True):
            self.names[hole], self._slots[self.names[slot]] = self.names[slot], hole
        del self.names[kept:]
        return [self.names[hole] for hole in holes]

    def _add(self, names: Iterable[str]) -> None:
        for name in names:
            self._slots[name] = len(self.names)
            self.names.append(name)
        for key, table in self.tables.items():
            if len(table) < len(self.names):
                spare = self.blanks[key].repeat(len(self.names) + len(table) // 16 - len(table), axis=0)
                self.tables[key] = table = np.concatenate([table, spare], dtype=table.dtype)
            self._in_use[key] = table[: len(self.names)]
