"""The base of every HTML report: one file that needs nothing else, made of tables and charts."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import jinja2
import numpy as np

from schemas.packing import Array

WIDTH, HEIGHT = 300, 110  # of a panel's plot
LINES = 8  # of one panel, each in a colour of its own


class Table(NamedTuple):
    title: str
    note: str
    rows: list[list[str]]  # the first is the head


class Panel(NamedTuple):
    title: str
    low: str
    high: str
    lines: list[tuple[int, str]]  # a line's place in the key, and its path


class Mark(NamedTuple):
    """A moment, drawn across a chart's panels."""

    style: str  # warning, alarm or other
    label: str
    share: float  # of the chart's width


class Chart(NamedTuple):
    title: str
    start: str
    end: str
    key: list[str]
    marks: list[Mark]
    panels: list[Panel]


class Bars(NamedTuple):
    title: str
    labels: list[str]
    stacks: dict[str, list[int]]  # by style, from the bottom up
    top: int = 1  # at the least


class Clock(NamedTuple):
    """Times as a site's people read them."""

    time_zone: str

    def __call__(self, time: datetime | float | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
        if time is None:
            return ""
        time_s = time.timestamp() if isinstance(time, datetime) else time
        return f"{datetime.fromtimestamp(time_s, ZoneInfo(self.time_zone)):{form}}"


def render(template: str, **content: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("emberwatch.reports"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.globals |= {"width": WIDTH, "height": HEIGHT}
    return pages.get_template(f"{template}.html").render(content)


def table(title: str, note: str, head: str, rows: Iterable[Sequence[object]]) -> Table:
    """`head` has the columns' names between bars."""
    cells = [["" if cell is None else f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    return Table(title, note, [head.split(" | "), *cells])


def panel(title: str, shares: Sequence[Array], columns: Sequence[Array], top: float | None = None) -> Panel:
    """A line for each column, over shares of the width in rising order. Peaks and gaps survive the thinning."""
    curves = {}
    for place, (share, column) in enumerate(zip(shares, columns, strict=True)):
        if (shown := (share >= 0) & (share <= 1) & np.isfinite(column)).any():
            curves[place] = share[shown] * WIDTH, column[shown]
    every = np.concatenate([column for _, column in curves.values()] or [np.zeros(1)])
    low, high = (0, top) if top else (np.floor(every.min()), np.floor(every.max()) + 1)
    lines = [(place, _path(x, (high - column) / (high - low) * HEIGHT)) for place, (x, column) in curves.items()]
    return Panel(title, f"{low:g}", f"{high:g}", lines)


def _path(x: Array, y: Array) -> str:
    steps = np.diff(x, prepend=x[0])
    after_gap = steps > max(6 * np.median(steps), WIDTH / 50)
    order = np.lexsort((y, x.astype(int)))
    edges = np.flatnonzero(np.diff(x[order].astype(int), prepend=-1))
    kept = np.unique([*order[edges], *order[edges - 1], *np.flatnonzero(after_gap), 0])
    return "".join(f"{'M' if after_gap[row] or not row else 'L'}{x[row]:.1f},{y[row]:.1f}h0" for row in kept)
