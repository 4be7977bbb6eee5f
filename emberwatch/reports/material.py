"""What `train material` and `evaluate material` print and draw."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from emberwatch.reports.output import aligned
from models.material.evaluation import METHODS, Result
from models.material.model import UNKNOWN, MaterialModel
from models.material.samples import Samples
from models.material.transfer import TransferClassifier
from schemas.channels import CHANNELS
from schemas.names import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEATURED_PERCENT = 5
TITLES = {"same": "At the position that gave the rows", "other": "At the other positions"}


def describe_training(
    model: MaterialModel, fitted: TransferClassifier, source: Samples, target: Samples | None = None
) -> Iterator[str]:
    yield f"Materials: {_listed(model.materials, 30)}"
    yield f"Columns: {_listed(model.columns)}"
    yield f"Rows: {len(source)}" + (f", and {len(target)} to adapt with" if target else "")
    for method, accuracy in fitted.validation_.items():
        yield f"Held-out accuracy, {method}: {accuracy:.3f}" + (" (chosen)" if method == fitted.method_ else "")
    if target and (new := sorted(set(target.materials) - set(source.materials))):
        yield f"Only in the rows to adapt with: {_listed(new)}"
    if target and (absent := sorted(set(source.materials) - set(target.materials))):
        yield f"No rows to adapt with, so named as without adapting: {_listed(absent)}"
    if strangers := [name for name in model.columns if name not in CHANNELS]:
        yield f"For `classify` only: the stream needs channels (--column HEADING=CHANNEL), not {_listed(strangers, 3)}"


def describe_sweep(results: list[Result]) -> Iterator[str]:
    for where, title in TITLES.items():
        cells = {(r.percent, r.method): f"{r.accuracy:.3f} ({r.kappa:.2f})" for r in results if r.where == where}
        if cells:
            yield f"{title}: accuracy (kappa)"
            percents = sorted({percent for percent, _ in cells})
            rows = [[f"{percent:g}%", *(cells.get((percent, name), "-") for name in METHODS)] for percent in percents]
            yield from aligned([["labelled", *METHODS], *rows])
    for result in _featured(results):
        yield f"{TITLES[result.where]}, default at {result.percent:g}%: true material by row, named by column"
        names = [printable(material) for material in result.materials]
        rows = [[name, *map(str, counts)] for name, counts in zip(names, result.confusion, strict=True)]
        yield from aligned([["", *names, UNKNOWN], *rows])


def plot_sweep(results: list[Result], pick: str, path: Path) -> None:
    """A row of accuracy, kappa and confusion for the same position, and one for the others."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    featured = _featured(results)
    with rc_context({"text.parse_math": False}):  # a label may hold a dollar sign
        figure = Figure(figsize=(14, 4.2 * len(featured) + 0.5), layout="constrained")
        for row, shown in zip(figure.subplots(len(featured), 3, squeeze=False), featured, strict=True):
            here = [result for result in results if result.where == shown.where]
            for axes, measure in zip(row, ("accuracy", "kappa"), strict=False):
                _draw_curves(axes, here, measure)
                axes.set(title=TITLES[shown.where], xlabel=f"Target rows labelled, % ({pick} of each material)")
            _draw_confusion(row[2], shown)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(METHODS))
        figure.savefig(path, dpi=100)


def _draw_curves(axes: "Axes", results: list[Result], measure: str) -> None:
    for method in METHODS:
        own = [result for result in results if result.method == method]
        style: dict[str, Any] = {"linewidth": 4, "alpha": 0.6} if method == "default" else {"linewidth": 1.2}
        axes.plot([r.percent for r in own], [getattr(r, measure) for r in own], marker=".", label=method, **style)
    axes.set(ylabel=measure.capitalize(), ylim=(None, 1.01))
    axes.grid(alpha=0.3)


def _draw_confusion(axes: "Axes", result: Result) -> None:
    counts = np.array(result.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=9)
    names = [printable(material)[:24] for material in result.materials]
    axes.set_xticks(range(len(names) + 1), [*names, UNKNOWN], rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(title=f"Default at {result.percent:g}%, rows counted", xlabel="Named", ylabel="True")


def _featured(results: list[Result]) -> list[Result]:
    """The default method's results at the share nearest to the paper's best."""
    percent = min((result.percent for result in results), key=lambda percent: abs(percent - FEATURED_PERCENT))
    return [result for result in results if result.method == "default" and result.percent == percent]


def _listed(names: Sequence[str], most: int = 16) -> str:
    return ", ".join(map(printable, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
