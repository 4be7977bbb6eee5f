"""Numbers written as text, with decimal commas, grouped digits or a unit."""

import re
import unicodedata

from schemas.messages.vocabulary import squash

_QUANTITY = re.compile(r"([-+]?[.,]?\d[\d.,]*+)([eE][-+]?\d+)? ?([^\d\s.,:+-].{0,15})?", re.ASCII)
_GAP_IN_DIGITS = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}(?P<more>((?P=mark)\d{3})*((?!(?P=mark))[.,]\d*)?)")


class AmbiguousError(ValueError):
    """Text that can be read in two ways. The message names both, and the way out."""


def quantity(text: str, decimal: str | None = None) -> tuple[float, str]:
    """A number and its squashed unit. `decimal` is the decimal mark, where it is known. Raises ValueError.

    >>> quantity("23,6 °C"), quantity("1.234,5"), quantity("1,234", decimal=".")
    ((23.6, 'c'), (1234.5, ''), (1234.0, ''))
    """
    tidy = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    found = _QUANTITY.fullmatch(_GAP_IN_DIGITS.sub("", tidy))
    if not found:
        raise ValueError("is not a number")
    digits, exponent, unit = found.groups("")
    if grouped := _GROUPED.fullmatch(digits):
        if grouped["more"] or (decimal and decimal != grouped["mark"]):
            digits = digits.replace(grouped["mark"], "")
        elif not decimal and grouped["mark"] == ",":
            readings = f"{digits.replace(',', '.')} or {digits.replace(',', '')}"
            raise AmbiguousError(f"may mean {readings}; write it in one of these ways")
    if digits.count(",") + digits.count(".") > 1:
        raise ValueError("is not a number")
    return float(digits.replace(",", ".") + exponent), squash(unit)
