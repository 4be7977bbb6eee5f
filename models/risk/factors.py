"""The table in which a user declares the factors of a day."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from schemas.config.section import Section
from schemas.config.toml_files import read_toml
from schemas.errors import InputError
from schemas.risk import MAX_FACTORS

SHIPPED_TABLES = {path.stem: path for path in Path(__file__).with_name("tables").glob("*.toml")}
NOT_FACTORS = ("site", "date", "forecast", "factors")
_LARGEST = 1e30  # within float32


class Factor(Section, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w .%/-]{0,99}$")]
    label: str = ""  # in sentences; the name where not given
    unit: str = ""
    risk: Literal["rises", "falls"] = "rises"  # as the value grows
    categories: tuple[str, ...] = ()  # the safest first
    possible: tuple[float, float] = (-math.inf, math.inf)  # a value beyond these is a mistake

    def __post_init__(self) -> None:
        if self.name != self.name.strip().lower() or self.name in NOT_FACTORS:
            raise InputError(f"a factor's name must be in lower case and none of {', '.join(NOT_FACTORS)}")
        if len(self.categories) == 1 or len(self.ranks) < len(self.categories):
            raise InputError(f"{self.name} needs two or more categories that all differ")
        if not self.possible[0] < self.possible[1]:
            raise InputError(f"the possible values of {self.name} must be given as [least, greatest]")

    @property
    def ranks(self) -> dict[str, int]:
        return {category.strip().casefold(): rank for rank, category in enumerate(self.categories)}

    def number(self, value: float | str) -> float:
        """A value as a number, or NaN where it is impossible. A category is its rank, from 0.

        >>> floor = Factor("floor", categories=("tiles", "wood", "carpet"))
        >>> floor.number("Carpet"), floor.number(1), floor.number("lava")
        (2.0, 1.0, nan)
        """
        try:
            number = float(self.ranks.get(value.strip().casefold(), value) if isinstance(value, str) else value)
        except ValueError:
            return math.nan
        if self.categories:
            return number if number in range(len(self.categories)) else math.nan
        return number if self.allows(number) else math.nan

    def allows(self, number: Any) -> Any:
        """For one number or an array of them."""
        return (self.possible[0] <= number) & (number <= self.possible[1]) & (abs(number) < _LARGEST)

    def shown(self, number: float) -> float | str:
        if self.categories:
            return self.categories[min(max(round(number), 0), len(self.categories) - 1)]
        return float(f"{number:.5g}")


def numbers(factors: Mapping[str, Factor], values: Mapping[str, float | str]) -> dict[str, float]:
    """Those of the values that are of these factors, and possible."""
    converted = {name: factors[name].number(value) for name, value in values.items() if name in factors}
    return {name: number for name, number in converted.items() if not math.isnan(number)}


class _Table(Section, frozen=True):
    factors: Annotated[tuple[Factor, ...], msgspec.Meta(min_length=1, max_length=MAX_FACTORS)]


def load_factors(table: str) -> tuple[Factor, ...]:
    """A shipped table by its name, or a user's by its path."""
    path = SHIPPED_TABLES.get(table, Path(table))
    if not path.exists():
        raise InputError(f"the factor table {table} is neither a file nor one of {', '.join(sorted(SHIPPED_TABLES))}")
    try:
        factors = msgspec.convert(read_toml(path), _Table).factors
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a factor table: {error}") from error
    name, count = Counter(factor.name for factor in factors).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} declares {name} more than once")
    return factors
