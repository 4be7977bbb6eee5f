"""The walls and floor plan of one estimate, and the errors of many."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from emberwatch.reports.origin.estimate import decimals, describe_estimate
from models.origin.cells import COLUMNS, centres, even_edges
from models.origin.gaps import filled
from models.origin.interface import interface_heights
from models.origin.model import METHODS, Estimate
from models.origin.rooms import WALLS, Room
from models.origin.scenes import MEDIA, Scene, soot_of
from schemas.packing import Array

if TYPE_CHECKING:
    from models.origin.evaluation import Outcome

_COLOURS = {"pattern": "tab:red", "paper": "tab:blue"}
_NAMES = {"pattern": "Whole pattern", "paper": "Paper's method"}
_STARTS = "the door wall", "the left wall", "the central wall"


def plot_estimate(scene: Scene, estimate: Estimate, caveats: Sequence[str], path: Path) -> None:
    figure = Figure(figsize=(11, 8.5))
    grid = figure.add_gridspec(2, 3, height_ratios=(2, 3), left=0.07, right=0.98, top=0.9, bottom=0.13, hspace=0.3)
    for wall in range(len(WALLS)):
        _draw_wall(figure.add_subplot(grid[0, wall]), scene, estimate.hidden, wall)
    plan = figure.add_subplot(grid[1, :])
    _draw_floor(plan, scene.room)
    if estimate.doubt:
        plan.text(0, scene.room.length_m / 2, "Cannot tell", ha="center", va="center", fontsize=16, color="grey")
    else:
        x_m, y_m = estimate.origin_m
        plan.add_artist(Circle((y_m, x_m), estimate.radius_m, color="tab:red", alpha=0.25, label="95% region"))
        plan.plot(y_m, x_m, "x", color="tab:red", markersize=9, markeredgewidth=2, label="Estimate")
    marks = figure.axes[0].get_lines(), plan.get_legend_handles_labels()[0]
    plan.legend(handles=[*marks[0], *marks[1]], loc="upper left", bbox_to_anchor=(1.08, 1), frameon=False)
    figure.suptitle(describe_estimate(estimate, scene.room)[0], fontsize=13)
    figure.text(0.5, 0.015, "\n".join(caveats), ha="center", fontsize=9)
    figure.savefig(path, dpi=100)


def plot_outcomes(outcomes: Sequence["Outcome"], room: Room, path: Path) -> None:
    """Above, each method's misses on the floor plan; below, how large they are."""
    outcomes = [outcome for outcome in outcomes if not outcome.with_gaps]
    figure = Figure(figsize=(11, 9.5), layout="constrained")
    plans, curves = figure.subplots(2, 2, height_ratios=(3, 2))
    for plan, method in zip(plans, METHODS, strict=True):
        _draw_floor(plan, room)
        plan.set_title(f"{_NAMES[method]}, on grids")
        for outcome in outcomes:
            if (outcome.medium, outcome.method) == ("grids", method):
                case = outcome.case
                x_m, y_m = room.metres(case.room.shares(np.array([case.origin_m, outcome.estimate.origin_m]))).T
                style = "-" if case.room == room else ":"
                plan.plot(y_m, x_m, style, color=_COLOURS[method], linewidth=1)
                plan.plot(y_m[0], x_m[0], ".", color="black")
    for axes, medium in zip(curves, MEDIA, strict=True):
        for method in METHODS:
            for at_home, style, where in (True, "-", ""), (False, ":", ", other rooms"):
                wanted = medium, method, at_home
                if errors_m := [o.error_m for o in outcomes if (o.medium, o.method, o.case.room == room) == wanted]:
                    label = f"{_NAMES[method]}{where}: 95% under {np.quantile(errors_m, 0.95):.{decimals(room)}f} m"
                    axes.ecdf(errors_m, linestyle=style, color=_COLOURS[method], label=label)
        axes.axhline(0.95, color="grey", linewidth=0.7)
        axes.set(title=medium.capitalize(), xlabel="Error, m", ylabel="Share of cases", xlim=(0, room.floor_m.max()))
        axes.legend(loc="lower right", fontsize=8)
    figure.suptitle("A line runs from each true origin (dot) to its estimate; dotted lines are other rooms, scaled")
    figure.savefig(path, dpi=90)


def _draw_wall(axes: Axes, scene: Scene, hidden: Array, wall: int) -> None:
    scene = scene._replace(walls=filled(np.where(hidden, np.nan, scene.walls)))
    width_m, height_m = scene.room.wall_widths_m[wall], scene.room.height_m
    shades, most = ("gray_r", np.quantile(scene.walls, 0.98) or 1) if scene.medium == "grids" else ("gray", 1)
    axes.set_facecolor("tan")  # shows where the wall is hidden
    shown = np.ma.masked_where(hidden[wall], scene.walls[wall])
    axes.imshow(shown, cmap=shades, vmin=0, vmax=most, extent=(0, width_m, 0, height_m))
    places_m = centres(even_edges(COLUMNS)) * width_m
    heights_m = interface_heights(soot_of(scene.walls[wall], scene.medium)) * height_m
    axes.plot(places_m, heights_m, ".-", color="deepskyblue", label="Smoke interface")
    axes.plot(places_m, np.polyval(np.polyfit(places_m, heights_m, 2), places_m), "orange", label="Its parabola")
    axes.set(title=f"{WALLS[wall].capitalize()} wall", xlabel=f"From {_STARTS[wall]}, m", ylim=(0, height_m))
    axes.set_ylabel("" if wall else "Height, m")


def _draw_floor(axes: Axes, room: Room) -> None:
    """With the door at the bottom, so that left is on the left."""
    half_m = room.width_m / 2
    axes.set(xlim=(half_m, -half_m), ylim=(0, room.length_m), aspect="equal", xlabel="y, m", ylabel="x, m")
    door_m = room.door_y_m + np.array([-0.1, 0.1]) * room.width_m
    axes.plot(door_m, [0, 0], color="tab:green", linewidth=5, clip_on=False, zorder=3, solid_capstyle="butt")
    axes.annotate("door", (room.door_y_m, 0), (0, 6), textcoords="offset points", ha="center", color="tab:green")
    axes.grid(alpha=0.3)
