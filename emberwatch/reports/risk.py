"""What `grade`, `train risk` and `evaluate risk` print and draw."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from emberwatch.reports.output import aligned
from models.risk.days import accepted
from models.risk.history import History
from models.risk.model import RiskModel
from models.risk.rules import MEASURES
from schemas.errors import InputError
from schemas.names import printable
from schemas.risk import GRADE_NAMES, RiskGrade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from models.risk.evaluation import Evaluation

COLOURS = {1: "#fff3c4", 2: "#fdcf73", 3: "#f79441", 4: "#dc452b", 5: "#8c0f26", None: "#c9ced6"}
MOST_YEARS = 60  # of all sites together, in one picture
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def describe_grade(event: RiskGrade) -> str:
    return f"{event.site}  {event.date}  {event.grade or '-'}  {'' if event.final else 'Provisional. '}{event.reason}"


def describe_unused(columns: list[str], model: RiskModel) -> str:
    known = ", ".join([*accepted(model.factors), *MEASURES])
    return f"These columns do not count: {', '.join(columns)}. The model and the rules read only {known}."


def describe_training(model: RiskModel, history: History, explained: float) -> Iterator[str]:
    yield f"Learned {model.target} from {len(history.dates):,} days; held-out R squared is {explained:.2f}"
    rows = [["factor", "range", "importance", "direction"]]
    ends = zip(model.scaling.safest.tolist(), model.scaling.riskiest.tolist(), strict=True)
    shares, agreed = model.importance / model.importance.sum(), model.as_declared(history.only(model.factors).values)
    for factor, own_ends, share, agrees in zip(model.factors, ends, shares, agreed, strict=True):
        span = " to ".join(str(factor.shown(end)) for end in sorted(own_ends))
        rows.append(
            [factor.name, f"{span} {factor.unit}".strip(), f"{share:.0%}", "as declared" if agrees else "opposite"]
        )
    yield from aligned(rows)
    if left_out := [factor.name for factor in history.factors if factor not in model.factors]:
        yield f"Left out, as hardly ever given or never changing: {', '.join(left_out)}"


def describe_evaluation(evaluation: "Evaluation") -> Iterator[str]:
    outcome = "fires over the mean of the year before" if evaluation.target == "fires" else "the given grade"
    yield (
        f"Trained on {evaluation.training_days:,} days before {evaluation.test_from}, and tested on "
        f"{evaluation.test_days:,} from then on. Networks: {evaluation.seeds} seeds. Outcome: {outcome}."
    )
    rows = [["method", "RMSE", "spread", "steps", "seconds", "riskiest/safest fifth", "spread", "95% interval"]]
    for result in evaluation.results:
        errors = f"{result.rmse:.4f}", f"{result.rmse_spread:.4f}"
        ratios = f"{result.ratio:.3f}", f"{result.ratio_spread:.3f}", "{:.2f} to {:.2f}".format(*result.ratio_interval)
        rows.append([result.method, *errors, f"{result.steps:.0f}", f"{result.seconds:.2f}", *ratios])
    yield from aligned(rows)
    grades = [[str(g.grade), str(g.days), "-" if g.outcome is None else f"{g.outcome:.2f}"] for g in evaluation.grades]
    yield from aligned([["published grade", "test days", "mean outcome"], *grades])


def draw_calendar(grades: list[RiskGrade], path: Path) -> None:
    """A band for each site and year: a column for each week, and a row for each day of the week."""
    years: dict[tuple[str, int], list[RiskGrade]] = defaultdict(list)
    for event in grades:
        years[event.site, event.date.year].append(event)
    if len(years) > MOST_YEARS:
        raise InputError(f"a calendar holds {MOST_YEARS} years of all sites together, but the table has {len(years)}")

    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    height = 1.95 * len(years) + 0.5
    figure = Figure(figsize=(11, height))
    for place, ((site, year), events) in enumerate(years.items(), start=1):
        axes = figure.add_axes((0.05, (height - 0.2 - 1.95 * place) / height, 0.93, 1.35 / height))
        axes.set_title(f"{printable(site)[:80]}, {year}", loc="left", fontsize=11, parse_math=False)
        _draw_year(axes, year, events)
    labels = {grade: f"{grade} {name}" for grade, name in GRADE_NAMES.items()} | {None: "too little data"}
    handles = [Patch(color=COLOURS[grade], label=label) for grade, label in labels.items()]
    figure.legend(handles=handles, loc="upper center", ncols=len(handles), frameon=False)
    figure.savefig(path, dpi=110)


def _draw_year(axes: "Axes", year: int, events: list[RiskGrade]) -> None:
    import numpy as np
    from matplotlib.colors import to_rgb

    def cell(date: dt.date) -> tuple[int, int]:
        return date.weekday(), int(date.strftime("%W"))

    cells = np.ones((7, 54, 3))
    for day in range(dt.date(year, 1, 1).toordinal(), dt.date(year + 1, 1, 1).toordinal()):
        cells[cell(dt.date.fromordinal(day))] = to_rgb("#f4f5f7")
    for event in events:
        cells[cell(event.date)] = to_rgb(COLOURS[event.grade])
    axes.pcolormesh(cells, edgecolors="white", linewidth=1)
    axes.set_xticks([cell(dt.date(year, month, 15))[1] + 0.5 for month in range(1, 13)], _MONTHS)
    axes.set_yticks([0.5, 2.5, 4.5, 6.5], ["Mon", "Wed", "Fri", "Sun"])
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=9)
    axes.set_frame_on(False)
