"""`grade`, `train risk` and `evaluate risk`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, Seed, app, evaluate, settings, train
from emberwatch.reports.output import check_output, check_plot
from schemas.errors import InputError

if TYPE_CHECKING:
    from models.risk.history import History

Files = Annotated[list[Path], typer.Argument(help="Tables with a row for each site and date.")]
Factors = Annotated[str, typer.Option(help="The factor table: weather, paper, or your own TOML file.")]
Fires = Annotated[str | None, typer.Option(metavar="COLUMN", help="Learn from these fire counts. By default `fires`.")]
Grades = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Learn from these grades, 1 to 5. By default `grade`, if present.")
]


@app.command()
def grade(
    files: Files,
    model: Annotated[Path | None, typer.Option(help="From `train risk`. By default, the configured one.")] = None,
    calendar: Annotated[
        Path | None, typer.Option("--calendar", "--plot", help="Draw the grades to this .png, .svg or .pdf file.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Give each day in a table its fire-risk grade, from 1 to 5, with the reasons."""
    from emberwatch.printing import json_line
    from emberwatch.reports.risk import describe_grade, describe_unused, draw_calendar
    from models.risk.model import load_risk_model
    from models.risk.reading import grade_tables, unused_columns
    from schemas.files.tables import read_table
    from schemas.names import printable

    configured = settings(config)
    if calendar:
        check_plot(calendar, files)
    loaded, tables = load_risk_model(model or configured.risk.model), [read_table(file) for file in files]
    grades = grade_tables(tables, loaded, configured)
    if unused := unused_columns(tables, loaded):
        typer.echo(printable(describe_unused(unused, loaded)), err=True)
    if calendar:
        draw_calendar(grades, calendar)
    for event in grades:
        print(json_line(event) if as_json else printable(describe_grade(event)))


@train.command("risk")
def train_command(
    files: Files,
    out: Annotated[Path, typer.Option(help="Where to write the model.")],
    factors: Factors = "weather",
    fires: Fires = None,
    grades: Grades = None,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Learn the daily grade from fire counts or from an expert's grades."""
    check_output(out, [*files, Path(factors)])
    history = _history(files, factors, fires, grades, config)

    from emberwatch.progress import progress_bars
    from emberwatch.reports.risk import describe_training
    from models.risk import training
    from schemas.names import printable
    from schemas.packing import save

    with progress_bars() as report:
        model, explained = training.train(history, seed, report)
    save(model, out)
    print(*map(printable, describe_training(model, history, explained)), f"Wrote {out}", sep="\n")


@evaluate.command("risk")
def evaluate_command(
    files: Files,
    factors: Factors = "weather",
    fires: Fires = None,
    grades: Grades = None,
    test_from: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], help="The first test day. By default the last three years, at most a third."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many times each network is trained.")] = 10,
    seed: Seed = 0,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Train on earlier days, test on later ones, and compare PSO-BP with simpler methods."""
    history = _history(files, factors, fires, grades, config)

    from emberwatch.printing import json_line
    from emberwatch.progress import progress_bars
    from emberwatch.reports.risk import describe_evaluation
    from models.risk import evaluation

    with progress_bars() as report:
        result = evaluation.evaluate(
            history, test_from.date() if test_from else None, range(seed, seed + seeds), report
        )
    print(*([json_line(result)] if as_json else describe_evaluation(result)), sep="\n")


def _history(files: list[Path], table: str, fires: str | None, grades: str | None, config: Path | None) -> "History":
    from models.risk.factors import load_factors
    from models.risk.history import read_history
    from schemas.files.tables import read_table

    if fires and grades:
        raise InputError("give --fires or --grades, not both")
    configured, factors, tables = settings(config), load_factors(table), [read_table(file) for file in files]
    if grades or (not fires and "grade" in tables[0]):
        return read_history(tables, factors, "grades", grades or "grade", configured)
    return read_history(tables, factors, "fires", fires or "fires", configured)
