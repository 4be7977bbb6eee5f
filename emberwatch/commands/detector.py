"""`train detector` and `evaluate detector`."""

from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, Seed, evaluate, settings, train
from emberwatch.reports.output import check_output
from schemas.errors import InputError

Folder = Annotated[Path, typer.Argument(help="Holds index.csv and the recordings that it lists.")]
Skip = Annotated[list[str] | None, typer.Option(metavar="PREFIX", help="Leave out the files whose names begin so.")]
Effort = Annotated[
    float,
    typer.Option(min=0.01, max=4, help="Scales the simulation and the training. Below 1 is for quick trials only."),
]


@train.command("detector")
def train_command(
    folder: Folder,
    out: Annotated[Path, typer.Option(help="Where to write the model.")] = Path("detector.model"),
    skip: Skip = None,
    effort: Effort = 1,
    seed: Seed = 0,
    config: ConfigFile = None,
) -> None:
    """Learn fires from your recordings, against your quiet ones and simulated nuisances."""
    from emberwatch.progress import progress_bars
    from models.detector import training
    from models.detector.corpus import Corpus
    from models.detector.recordings import read_recordings
    from schemas.names import printable
    from schemas.packing import save

    configured = settings(config)
    with progress_bars() as report:
        recordings = read_recordings(folder, configured, skip or (), report)
        check_output(out, [folder / "index.csv", *(folder / recording.file for recording in recordings)])
        corpus = Corpus.gather(recordings, seed, effort, report)
        detector = training.versioned(training.train(corpus, seed, effort, report=report))
    save(detector, out)
    for file, reason in corpus.left_out.items():
        print(printable(f"Left out {file}: {reason}"))
    nuisances = sum(rows.series.max() + 1 for rows in corpus.nuisances.values())
    print(
        f"Learned from {len(corpus.fires)} fires, {len(corpus.quiet)} quiet recordings "
        f"and {nuisances:,} simulated nuisances."
    )
    print("Validation error: " + ", ".join(f"{name} {expert.error:.3f}" for name, expert in detector.experts.items()))
    print(f"Wrote {out}, version {detector.version}. Set `model` under [detection] to use it.")


@evaluate.command("detector")
def evaluate_command(
    folder: Folder,
    report: Annotated[Path, typer.Option("--report", "--out", help="Where to write the HTML report.")] = Path(
        "detector-report.html"
    ),
    model: Annotated[Path | None, typer.Option(help="From `train detector`. By default, the configured one.")] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Score each recording by models trained without it.")
    ] = False,
    folds: Annotated[int, typer.Option(min=2, help="Of the cross-validation.")] = 4,
    compare: Annotated[
        bool, typer.Option(help="In cross-validation, also try other models and unseen nuisances.")
    ] = True,
    nuisances: Annotated[int, typer.Option(min=0, max=5000, help="How many to simulate of each kind.")] = 200,
    skip: Skip = None,
    effort: Effort = 1,
    seed: Seed = 0,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Measure how soon the detector finds your fires, and how often it is wrong."""
    from emberwatch.evaluation.detector import evaluate as evaluate_detector
    from emberwatch.evaluation.playback import Setup
    from emberwatch.printing import json_line
    from emberwatch.progress import progress_bars
    from emberwatch.reports.detector.page import write_page
    from emberwatch.reports.detector.tables import as_text
    from models.detector.model import load_detector
    from models.detector.recordings import read_recordings

    if model and cross_validate:
        raise InputError("--cross-validate trains models of its own, so it cannot be used with --model")
    configured = settings(config)
    model = model or configured.detection.model
    with progress_bars() as progress:
        recordings = read_recordings(folder, configured, skip or (), progress)
        inputs = [folder / "index.csv", *(folder / recording.file for recording in recordings)]
        check_output(report, [*inputs, model] if model else inputs)
        if cross_validate:
            from emberwatch.evaluation import validation

            measured = validation.cross_validate(
                recordings,
                configured.detection,
                folds=folds,
                seed=seed,
                effort=effort,
                nuisances=nuisances,
                compare=compare,
                report=progress,
            )
        else:
            measured = evaluate_detector(
                recordings, Setup(load_detector(model), configured.detection), seed, nuisances, progress
            )
    write_page(measured, report)
    if as_json:
        print(*map(json_line, [*measured.results.fires, *measured.results.quiet]), sep="\n")
    else:
        print(*as_text(measured), f"Wrote {report}", sep="\n")
