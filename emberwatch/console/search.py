"""Finding incidents and rooms by what an operator types or picks."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import msgspec

from emberwatch.console.incidents import Summary
from schemas.events import Level

PLACES = ("site", "storey", "zone", "room")
_UNMARKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"})


class Search(msgspec.Struct, forbid_unknown_fields=True):
    """The history's filters. The places must match exactly."""

    text: str = ""
    site: str | None = None
    storey: str | None = None
    zone: str | None = None
    room: str | None = None
    level: Level | None = None
    outcome: Literal["open", "fire", "nuisance", "test"] | None = None
    since: datetime | None = None
    before: datetime | None = None

    def among(self, rows: Iterable[Summary]) -> list[Summary]:
        """The rows that match, newest first."""
        found = list(rows)
        for place in PLACES:
            if (name := getattr(self, place)) is not None:
                found = [row for row in found if getattr(row, place) == name]
        terms, typed = terms_of(self.text), self.text.strip()
        found = [
            row
            for row in found
            if self.level in (None, row.level)
            and self.outcome in (None, row.verdict if row.closed else "open")
            and (self.since is None or row.raised.timestamp() >= self.since.timestamp())
            and (self.before is None or row.raised.timestamp() < self.before.timestamp())
            and (not terms or (len(typed) >= 6 and row.incident.startswith(typed)) or _has_all(row, terms))
        ]
        return sorted(found, key=lambda row: row.raised, reverse=True)


def folded(text: str) -> str:
    """
    >>> folded("Café Søren, Straße")
    'cafe soren, strasse'
    """
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_UNMARKED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def terms_of(text: str) -> list[re.Pattern[str]]:
    """Words may come in any order, but a number or a single letter belongs to the word before it, and is whole.

    >>> [name for name in ("stock room 1", "stock room 12", "stock room 2, 1 ppm")
    ...  if all(term.search(name) for term in terms_of("Stock room 1"))]
    ['stock room 1']
    """
    terms: list[str] = []
    for word in folded(text).split():
        is_letter = len(word) == 1 and word.isascii() and word.isalpha()
        pattern = re.escape(word) + (r"(?!\d)" if word[-1].isdigit() else "")
        if terms and (word.isdigit() or is_letter):
            terms[-1] += r"[ _.#-]*" + pattern + (r"\b" if is_letter else "")
        else:
            terms.append((r"(?<!\d)" if word[0].isdigit() else "") + pattern)
    return [re.compile(term) for term in terms]


def _has_all(row: Summary, terms: list[re.Pattern[str]]) -> bool:
    names = (row.site, row.storey, row.zone, row.room, row.label, *row.nodes, row.acknowledged_by, row.closed_by)
    fire = "smoldering smouldering" if row.fire == "smoldering" else row.fire
    texts = "\n".join(map(folded, filter(None, (*names, fire, row.reason, row.cause, row.material, row.verdict))))
    return all(term.search(texts) for term in terms)
