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
    files: Annotated[list[Path], typer.Argument(help="Tables or JSON Lines.", exists=True, dir_okay=False)],
    merge: Annotated[bool, typer.Option("--merge", help="Treat the files as one recording.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write the period report to this HTML file.")] = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Run recorded readings through the detector, with no broker."""
    from emberwatch.printing import json_line, show
    from emberwatch.reports.output import check_output
    from schemas.events import Event, IncidentEvent, Reject, onset_of
    from schemas.files.readings import read_windows
    from schemas.risk import RiskGrade
    from streams.app.garbage import collect_rarely
    from streams.pipeline import Pipeline

    collect_rarely()
    config, replayed = settings(config_file), None
    if report:
        from emberwatch.reports.period.replayed import Replayed

        check_output(report, [*files, *filter(None, [config_file])])
        replayed = Replayed(config)
    for paths in [files] if merge else [[file] for file in files]:
        pipeline, counts = Pipeline(config), Counter[str]()
        for part in read_windows(paths, config):
            in_order: dict[tuple[str, bool], list[Event]] = {("", False): [part]} if isinstance(part, Reject) else {}
            for frame in [] if isinstance(part, Reject) else part:
                counts["readings"] += len(frame.readings)
                events, beliefs = pipeline.step(frame)
                for event in events:  # a frame's grades come after its other events, whatever their time
                    in_order.setdefault((frame.site, isinstance(event, RiskGrade)), []).append(event)
                if replayed:
                    replayed.take(events, beliefs)
            for event in heapq.merge(*in_order.values(), key=attrgetter("time")):  # keeps each site's own order
                show(event, as_json)
                if isinstance(event, Reject):
                    counts["rejected"] += 1
                elif isinstance(event, IncidentEvent) and (level := onset_of(event)):
                    counts[f"{level}s"] += 1
        if not as_json:
            summary = ", ".join(f"{name}: {counts[name]:,}" for name in ("readings", "rejected", "warnings", "alarms"))
            print(f"{' + '.join(path.name for path in paths)}: {summary}", file=sys.stderr)
        if replayed:
            replayed.end_recording()
    if report and replayed:
        from emberwatch.reports.period.page import period_page

        periods = list(replayed.periods())
        report.write_text(period_page(periods), encoding="utf-8")
        for period in periods if as_json else ():
            print(json_line(period))
