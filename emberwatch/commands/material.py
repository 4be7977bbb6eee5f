"""`train material`, `classify` and `evaluate material`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from emberwatch.commands import AsJson, ConfigFile, Seed, app, evaluate, settings, train
from emberwatch.reports.output import check_output, check_plot
from schemas.errors import InputError

if TYPE_CHECKING:
    from models.material.samples import Samples

Source = Annotated[Path, typer.Argument(help="A labelled table, such as a test chamber's.")]
Label = Annotated[str, typer.Option(help="The column that names the material.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="HEADING[=CHANNEL]",
        help="Use this column, under the channel's name if given; repeat for each. By default, every measurement.",
    ),
]
Ignored = Annotated[list[str] | None, typer.Option(help="Leave out the rows with this label; may be repeated.")]
PERCENTS = (0, 1, 2, 3, 4, 5, 10, 20, 30)


@train.command("material")
def train_command(
    source: Source,
    label: Label,
    out: Annotated[Path, typer.Option(help="Where to write the model.")],
    adapt: Annotated[Path | None, typer.Option(help="A few labelled rows from the room it will be used in.")] = None,
    column: Columns = None,
    ignore: Ignored = None,
    config: ConfigFile = None,
) -> None:
    """Learn to tell what is burning from a labelled table."""
    settings(config)
    paths = [adapt] if adapt else []
    check_output(out, [source, *paths])
    columns, samples, targets = _read(source, paths, label, column, ignore)

    from emberwatch.progress import progress_bars
    from emberwatch.reports.material import describe_training
    from models.material.training import train_material
    from schemas.packing import save

    with progress_bars() as report:
        report("Training and validating", 0, 1)
        model, fitted = train_material(columns, samples, *targets)
    save(model, out)
    print(*describe_training(model, fitted, samples, *targets), f"Wrote {out}", sep="\n")


@app.command()
def classify(
    file: Annotated[Path, typer.Argument(help="A table with the columns that the model was trained on.")],
    model: Annotated[Path | None, typer.Option(help="From `train material`. By default, the configured one.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Name the burning material in each row of a table."""
    import json

    from models.material.model import load_material
    from models.material.samples import read_rows
    from schemas.files.tables import read_table
    from schemas.names import printable

    configured = settings(config).detection.material_model
    path = model or configured
    if path is None:
        raise InputError("no material model is shipped: make one with `emberwatch train material`, and give --model")
    loaded, table = load_material(path), read_table(file)
    materials, confidences = loaded.classify(read_rows(table, dict(zip(loaded.columns, loaded.headings, strict=True))))
    shown = {name: json.dumps(name) if as_json else printable(name) for name in set(materials)}
    if not as_json:
        print("   line  confidence  material")
    for row, (material, confidence) in enumerate(zip(materials, confidences.tolist(), strict=True)):
        if as_json:
            print(f'{{"material": {shown[material]}, "confidence": {confidence}}}')
        else:
            print(f"{table.line(row):7}  {confidence:10.3f}  {shown[material]}")


@evaluate.command("material")
def evaluate_command(
    source: Source,
    targets: Annotated[list[Path], typer.Argument(help="Labelled tables from the new room, one for each position.")],
    label: Label,
    position: Annotated[str | None, typer.Option(help="The column that tells positions apart within a table.")] = None,
    percent: Annotated[
        list[float] | None,
        typer.Option(min=0, max=90, help="A share of target rows to label; may be repeated. By default 0 to 30."),
    ] = None,
    pick: Annotated[
        Literal["first", "random"], typer.Option(help="Which rows of each material. Random flatters: neighbours leak.")
    ] = "first",
    plot: Annotated[Path | None, typer.Option(help="Draw the sweep to this .png, .svg or .pdf file.")] = None,
    column: Columns = None,
    ignore: Ignored = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Measure how well a few labelled rows carry a material model into a new room."""
    settings(config)
    if plot:
        check_plot(plot, [source, *targets])
    if not all(share >= 0 for share in percent or ()):
        raise InputError("--percent takes a number from 0 to 90")
    _, samples, places = _read(source, targets, label, column, ignore, position)

    from emberwatch.printing import json_line
    from emberwatch.progress import progress_bars
    from emberwatch.reports.material import describe_sweep, plot_sweep
    from models.material.evaluation import sweep
    from models.material.samples import join

    with progress_bars() as report:
        results = sweep(samples, join(*places), sorted(set(percent or PERCENTS)), pick, seed, report)
    print(*(map(json_line, results) if as_json else describe_sweep(results)), sep="\n")
    if plot:
        plot_sweep(results, pick, plot)


def _read(
    source: Path,
    targets: Sequence[Path],
    label: str,
    choices: list[str] | None,
    ignore: list[str] | None,
    position: str | None = None,
) -> tuple[dict[str, str], "Samples", list["Samples"]]:
    """The columns in use, the source's rows, and each target's."""
    from models.material.samples import choose_columns, read_samples
    from schemas.files.tables import read_table

    tables = [read_table(path) for path in (source, *targets)]
    columns = choose_columns(tables[0], choices or (), besides=(label, position))
    read: list[Samples] = []
    for table in tables:
        known = [material for earlier in read for material in earlier.materials]
        place = position if read else None
        read.append(read_samples(table, label, columns, ignore=ignore or (), position=place, known=known))
        if left_out := len(table) - len(read[-1]):
            typer.echo(f"{table.path}: left out {left_out} ignored, unlabelled or incomplete rows", err=True)
    return columns, read[0], read[1:]
