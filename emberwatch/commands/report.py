"""`emberwatch report`: one HTML file each, from the topics."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, Prefix, Servers, app, settings
from schemas.errors import InputError

report = typer.Typer(help="Write a report on an incident or a period.", no_args_is_help=True)
app.add_typer(report, name="report")

Out = Annotated[Path | None, typer.Option(help="The HTML file to write.")]


@report.command()
def incident(
    name: Annotated[str, typer.Argument(metavar="ID", help="Any incident of the fire.")],
    out: Out = None,
    as_json: AsJson = False,
    broker: Servers = None,
    prefix: Prefix = None,
    config_file: ConfigFile = None,
) -> None:
    """One fire: its spread, signals and evidence, and who was told and did what."""
    import asyncio

    from emberwatch.printing import json_line
    from emberwatch.reports.incident.page import incident_page
    from emberwatch.reports.records import KafkaRecords, incident_report

    _check(out, as_json, config_file)
    config = settings(config_file, broker, prefix)
    record = asyncio.run(incident_report(KafkaRecords(config.broker), config, name))
    if out:
        out.write_text(incident_page(record, config.site(record.site)), encoding="utf-8")
    typer.echo(json_line(record) if as_json else f"Wrote {out}")


@report.command()
def period(
    first: Annotated[datetime, typer.Option("--from", formats=["%Y-%m-%d"], help="The first day, in the site's zone.")],
    last: Annotated[datetime, typer.Option("--to", formats=["%Y-%m-%d"], help="The last day, which counts too.")],
    site: Annotated[str | None, typer.Option(help="Only this site.")] = None,
    out: Out = None,
    as_json: AsJson = False,
    broker: Servers = None,
    prefix: Prefix = None,
    config_file: ConfigFile = None,
) -> None:
    """Alarms, false alarms, response, availability, faults, tests and grades, for each site."""
    import asyncio

    from emberwatch.printing import json_line
    from emberwatch.reports.period.page import period_page
    from emberwatch.reports.records import KafkaRecords, period_reports
    from streams.app.garbage import collect_rarely

    collect_rarely()
    _check(out, as_json, config_file)
    config = settings(config_file, broker, prefix)
    periods = asyncio.run(period_reports(KafkaRecords(config.broker), config, first.date(), last.date(), site))
    if out:
        out.write_text(period_page(periods), encoding="utf-8")
    typer.echo("\n".join(map(json_line, periods)) if as_json else f"Wrote {out}")


def _check(out: Path | None, as_json: bool, config_file: Path | None) -> None:
    from emberwatch.reports.output import check_output

    if out:
        check_output(out, filter(None, [config_file]))
    elif not as_json:
        raise InputError("give --out FILE for the page, or --json for its figures")
