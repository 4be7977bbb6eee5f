import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, app, settings


@app.command()
def replay(
    files: Annotated[
        list[Path], typer.Argument(help="CSV or JSON Lines, gzipped or not.", exists=True, dir_okay=False)
    ],
    merge: Annotated[bool, typer.Option("--merge", help="Treat the files as one recording.")] = False,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Run recorded readings through the detector, with no broker."""
    from emberwatch.printing import show
    from schemas.events import IncidentEvent, Reject
    from schemas.files.readings import read_frames
    from streams.pipeline import Pipeline

    config = settings(config_file)
    for paths in [files] if merge else [[file] for file in files]:
        pipeline, counts = Pipeline(config), Counter[str]()
        for part in read_frames(paths, config):
            counts["readings"] += 0 if isinstance(part, Reject) else len(part.readings)
            for event in [part] if isinstance(part, Reject) else pipeline.step(part)[0]:
                show(event, as_json)
                if isinstance(event, Reject):
                    counts["rejected"] += 1
                elif isinstance(event, IncidentEvent) and event.change in ("raised", "escalated"):
                    counts[f"{event.level}s"] += 1
        if not as_json:
            summary = ", ".join(f"{name}: {counts[name]:,}" for name in ("readings", "rejected", "warnings", "alarms"))
            print(f"{' + '.join(path.name for path in paths)}: {summary}", file=sys.stderr)
