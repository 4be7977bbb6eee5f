"""`locate`, `train origin` and `evaluate origin`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from emberwatch.commands import AsJson, ConfigFile, Seed, app, evaluate, settings, train
from emberwatch.reports.output import check_output, check_plot

Corners = Annotated[
    str | None,
    typer.Option(
        metavar="'X,Y X,Y X,Y X,Y'",
        help="The wall's top left, top right, bottom right and bottom left in its picture, in pixels.",
    ),
]
Hidden = Annotated[
    list[str] | None,
    typer.Option(
        metavar="'X,Z X,Z'",
        help="Opposite corners of a hidden part, in metres from the wall's left edge and the floor; may be repeated.",
    ),
]
Folder = Annotated[
    Path | None, typer.Argument(help="Holds cases.csv and three grids a case. By default, the shipped simulations.")
]
Placements = Annotated[
    list[str] | None, typer.Option("--placement", help="Only the cases with this placement; may be repeated.")
]
Networks = Annotated[int, typer.Option(min=20, max=5000, help="How many networks the paper's method averages.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the result to this .png, .svg or .pdf file.")]


@app.command()
def locate(
    left: Annotated[Path, typer.Argument(help="The wall on the left on entering: a CSV grid, a PNG or a JPEG.")],
    central: Annotated[Path, typer.Argument(help="The wall that faces the door.")],
    right: Annotated[Path, typer.Argument(help="The wall on the right on entering.")],
    room: Annotated[
        str, typer.Option(metavar="LxWxH", help="Metres from the door to the central wall, across, and up: 5x5x4.")
    ],
    door: Annotated[float, typer.Option(help="Metres from the centre line to the door's middle; left is +.")] = 0,
    left_corners: Corners = None,
    central_corners: Corners = None,
    right_corners: Corners = None,
    left_hidden: Hidden = None,
    central_hidden: Hidden = None,
    right_hidden: Hidden = None,
    method: Annotated[
        Literal["pattern", "paper"], typer.Option(help="The whole pattern, or the paper's smoke interfaces.")
    ] = "pattern",
    model: Annotated[Path | None, typer.Option(help="From `train origin`. By default, the shipped one.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Find where a fire began from the soot on three walls."""
    from emberwatch.reports.origin.estimate import describe_estimate, describe_hidden, estimate_as_json
    from models.origin.model import load_origin_model
    from models.origin.rooms import parse_room
    from models.origin.scenes import read_scene, with_hidden

    settings(config)
    paths = left, central, right
    if plot:
        check_plot(plot, paths)
    scene = read_scene(paths, parse_room(room, door), (left_corners, central_corners, right_corners))
    scene = with_hidden(scene, [left_hidden or (), central_hidden or (), right_hidden or ()])
    loaded = load_origin_model(model)
    estimate = loaded.locate(scene, method)
    caveats = [*describe_hidden(estimate), *loaded.caveats(scene.room)]
    if as_json:
        print(estimate_as_json(estimate, scene, method, caveats))
    else:
        print(*describe_estimate(estimate, scene.room), *caveats, sep="\n")
    if plot:
        from emberwatch.reports.origin.plots import plot_estimate

        plot_estimate(scene, estimate, caveats, plot)


@train.command("origin")
def train_command(
    out: Annotated[Path, typer.Option(help="Where to write the model.")],
    folder: Folder = None,
    placements: Placements = None,
    networks: Networks = 1000,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Learn where fires begin from soot grids of known fires."""
    from emberwatch.progress import progress_bars
    from emberwatch.reports.origin.scores import describe_training
    from models.origin.cases import read_cases
    from models.origin.training import Training
    from schemas.packing import save

    settings(config)
    check_output(out, list(folder.glob("*.csv")) if folder else ())
    with progress_bars() as report:
        cases = read_cases(folder, placements or (), report)
        training = Training(cases, seed, networks, report)
        report("Training the networks", 0, 1)
        model = training.model(only_shipped_runs=folder is None)
    save(model, out)
    print(*describe_training(model, len(cases)), f"Wrote {out}", sep="\n")


@evaluate.command("origin")
def evaluate_command(
    folder: Folder = None,
    model: Annotated[
        Path | None, typer.Option(help="Score this model as it is, on cases it has not seen, and train nothing.")
    ] = None,
    placements: Placements = None,
    networks: Networks = 1000,
    plot: Plot = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Compare both ways of locating a fire, leaving out one location at a time."""
    from emberwatch.printing import json_line
    from emberwatch.progress import progress_bars
    from emberwatch.reports.origin.scores import describe_scores
    from models.origin.cases import read_cases
    from models.origin.evaluation import cross_validate, scores, try_model
    from models.origin.model import load_origin_model
    from models.origin.training import Training

    settings(config)
    if plot:
        check_plot(plot, ())
    with progress_bars() as report:
        cases = read_cases(folder, placements or (), report)
        if model:
            loaded = load_origin_model(model)
            room, outcomes = loaded.room, try_model(loaded, cases, seed, report)
        else:
            training = Training(cases, seed, networks, report)
            room, outcomes = training.room, cross_validate(training, cases, seed, report)
    results = scores(outcomes, room)
    if as_json:
        print(*map(json_line, results), sep="\n")
    else:
        print(*describe_scores(results, room, left_out=model is None, shipped_runs=folder is None), sep="\n")
    if plot:
        from emberwatch.reports.origin.plots import plot_outcomes

        plot_outcomes(outcomes, room, plot)
