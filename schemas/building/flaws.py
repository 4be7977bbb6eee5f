"""Mistakes in the settings that do not keep the service from starting, and names that look like mistakes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

_SHORTEST_MISTYPED_WORD = 5  # shorter words are often one letter apart, as in "Car park A" and "Car park B"
_PARTS = re.compile(r"\d+|[^\W\d_]+")
_MINUS = re.compile(r"(^|\s|\bl)-(?=\d)")  # "Level -1" and "L-1" are below ground; "shop-1" is not


class Flaw(NamedTuple):
    """One that is certain fails `check`. The others may be meant, and are its warnings."""

    text: str
    certain: bool = True


@lru_cache(maxsize=1024)  # each row of a spreadsheet repeats its storey
def folded(name: str) -> str:
    """A name without case, accents, punctuation and leading zeros.

    >>> folded("Café-07") == folded("cafe 7"), folded("1.11") == folded("11.1"), folded("L-1") == folded("L1")
    (True, False, False)
    """
    return "".join(f"{part.lstrip('0')}." if part.isdecimal() else part for part in _parts(name)) or name


class SimilarNames:
    """Finds names that are written nearly alike, without comparing every pair.

    >>> rooms = SimilarNames(["Food court", "Shop 1", "Bakery"])
    >>> [rooms.like(name) for name in ("food-court", "Shop 2", "Bakrey")]
    [['Food court'], [], ['Bakery']]
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            for key in _keys(name):
                self._by_key[key].append(name)

    def like(self, name: str) -> list[str]:
        """Other names that fold to the same, then those with one letter wrong."""
        found = (other for key in _keys(name) for other in self._by_key.get(key, ()))
        return [other for other in dict.fromkeys(found) if other != name]

    def hint(self, name: str) -> str:
        return "".join(f"; did you mean {other!r}?" for other in self.like(name)[:1])


def _parts(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", _MINUS.sub(r"\1 neg ", name.casefold()))
    if not letters.isascii():
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _PARTS.findall(letters)


def _keys(name: str) -> Iterator[str]:
    """Two words with a letter wrong, missing or swapped are the same once each has lost at most one letter."""
    yield folded(name)
    parts = _parts(name)
    for place, word in enumerate(parts):
        if len(word) >= _SHORTEST_MISTYPED_WORD and not word.isdecimal():
            before, after = folded(" ".join(parts[:place])), folded(" ".join(parts[place + 1 :]))
            yield from (before + word[:cut] + word[cut + 1 :] + after for cut in range(len(word)))
