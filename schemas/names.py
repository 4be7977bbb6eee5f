"""Names and free text as they may come from outside."""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated

import msgspec

DEFAULT_SITE = "default"
MAX_NAME_LENGTH = 200

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]


def quoted(names: Iterable[str], most: int = 20) -> str:
    """Names for an error's sentence, cut short in number and in length."""
    shown = [repr(name[:60]) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + " and more" * (len(shown) > most) or "nothing"


def printable(text: str) -> str:
    r"""Names come from sensors, and must not be able to move the cursor or forge a line.

    >>> print(printable("stock\x1b[2J\n7"))
    stock\x1b[2J\n7
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
