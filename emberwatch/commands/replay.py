import heapq
import sys
from collections import Counter
from operator import attrgetter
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
    from schemas.events import Event, IncidentEvent, Reject
    from schemas.files.readings import read_windows
    from streams.pipeline import Pipeline

    config = settings(config_file)
    for paths in [files] if merge else [[file] for file in files]:
        pipeline, counts = Pipeline(config), Counter[str]()
        for part in read_windows(paths, config):
            by_site: dict[str, list[Event]] = {"": [part]} if isinstance(part, Reject) else {}
            for frame in [] if isinstance(part, Reject) else part:
                counts["readings"] += len(frame.readings)
                by_site.setdefault(frame.site, []).extend(pipeline.step(frame)[0])
            for event in heapq.merge(*by_site.values(), key=attrgetter("time")):  # keeps each site's own order
                show(event, as_json)
                if isinstance(event, Reject):
                    counts["rejected"] += 1
                elif isinstance(event, IncidentEvent) and event.change in ("raised", "escalated"):
                    counts[f"{event.level}s"] += 1
        if not as_json:
            summary = ", ".join(f"{name}: {counts[name]:,}" for name in ("readings", "rejected", "warnings", "alarms"))
            print(f"{' + '.join(path.name for path in paths)}: {summary}", file=sys.stderr)
