"""`walk-test`: putting part of a building under test, and the record of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, Prefix, Servers, app, broker_settings, settings
from emberwatch.commands.operate import By, Room, Site, Storey, Why, Zone, area_until, send_command
from schemas.errors import InputError

if TYPE_CHECKING:
    from schemas.config.broker import Broker
    from schemas.walk_tests import WalkTest

walk_test = typer.Typer(help="Test the detectors of a zone while the rest stays live.", no_args_is_help=True)
app.add_typer(walk_test, name="walk-test")

TestId = Annotated[str | None, typer.Argument(metavar="[TEST]", help="Its id, as `start` and `status` show it.")]
AnySite = Annotated[str | None, typer.Option("--site", help="Only this site's.")]


@walk_test.command()
def start(
    room: Room = None,
    zone: Zone = None,
    storey: Storey = None,
    until: Annotated[
        str, typer.Option("--until", "--for", help="A span such as 90m or 2h, or a time in the site's zone.")
    ] = "1h",
    site: Site = None,
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Put a room, a zone or a storey under test."""
    config = settings(config_file, broker, prefix)
    fields = area_until(config, site, until, room=room, zone=zone, storey=storey)
    send_command(config.broker, as_json, "walk-test-start", by, why, **fields)


@walk_test.command()
def end(
    test: TestId = None,
    zone: Zone = None,
    storey: Storey = None,
    site: AnySite = None,
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """End a test. A node that is not calm by then becomes a real incident."""
    kafka = broker_settings(config_file, broker, prefix)
    if site is None:
        sites = {each.site for each in _read_tests(kafka, test, site) if test or not each.ended}
        if len(sites) != 1:
            raise InputError("tests are running at several sites; give --site" if sites else "no walk test is running")
        site = sites.pop()
    send_command(kafka, as_json, "walk-test-end", by, why, site=site, walk_test=test, zone=zone, storey=storey)


@walk_test.command()
def status(
    test: TestId = None,
    site: AnySite = None,
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Show the running tests, the nodes that are left, and the rooms that have yet to reset."""
    import asyncio

    from emberwatch.command_client import open_incidents
    from schemas.names import printable

    config = settings(config_file, broker, prefix)
    running = [each for each in _read_tests(config.broker, test, site) if test or not each.ended]
    still_open = asyncio.run(open_incidents(config.broker)) if running and not as_json else []
    for each in running:
        _show(each, config.site(each.site).time_zone, as_json, only_left=True)
        for event in still_open:
            if event.test and event.site == each.site and event.room in each.rooms and not each.ended:
                short = "; it has only warned, which is no pass" * (event.level == "warning")
                print(printable(f"Not yet reset: {event.room}{short}"))
    if not running:
        typer.echo("No walk test is running.", err=True)


@walk_test.command()
def report(
    test: TestId = None,
    out: Annotated[Path | None, typer.Option("--out", help="Write the record to this HTML file.")] = None,
    site: AnySite = None,
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Give a test's record: each node, passed or not tested, with who and when. By default, the latest test's."""
    from emberwatch.reports.output import check_output

    config = settings(config_file, broker, prefix)
    if out:
        check_output(out, filter(None, [config_file]))
    if not (tests := _read_tests(config.broker, test, site)):
        raise InputError("there has been no walk test")
    time_zone = config.site(tests[-1].site).time_zone
    if out:
        from emberwatch.reports.walk_test import walk_test_page

        out.write_text(walk_test_page(tests[-1], time_zone), encoding="utf-8")
    if as_json or not out:
        _show(tests[-1], time_zone, as_json, only_left=False)


def _read_tests(broker: "Broker", name: str | None, site: str | None) -> list["WalkTest"]:
    """The oldest first."""
    import asyncio

    import msgspec

    from schemas.events import Notice
    from schemas.walk_tests import WalkTestLog
    from streams.kafka.history import past_records

    log = WalkTestLog()

    async def read() -> None:
        async for record in past_records(broker, "notices"):
            if b"walk-test-" in (record.value or b""):
                log.take(msgspec.json.decode(record.value, type=Notice))

    try:
        asyncio.run(read())
    except msgspec.DecodeError as error:
        raise InputError(f"{broker.topic('notices')} holds a message that is not Emberwatch's ({error})") from error
    tests = [test for test in log.tests.values() if name in (None, test.id) and site in (None, test.site)]
    if name and not tests:
        raise InputError(f"there is no walk test {name!r}")
    return sorted(tests, key=lambda test: test.started)


def _show(test: "WalkTest", time_zone: str, as_json: bool, only_left: bool) -> None:
    from emberwatch.printing import json_line
    from schemas.names import printable

    print(*([json_line(test)] if as_json else map(printable, _lines(test, time_zone, only_left))), sep="\n")


def _lines(test: "WalkTest", time_zone: str, only_left: bool) -> Iterator[str]:
    from emberwatch.reports.page import Clock

    clock, ender = Clock(time_zone), f"by {test.ended_by}" if test.ended_by else "as its time ran out"
    ending = f"ended {clock(test.ended)} {ender}" if test.ended else f"runs until {clock(test.until)}"
    yield f"Walk test {test.id} of {test.area} at site {test.site}{f': {test.why}' if test.why else ''}"
    yield f"Started {clock(test.started)} by {test.by}, {ending} ({time_zone})"
    yield f"{len(test.nodes) - len(test.left):,} of {len(test.nodes):,} nodes passed"
    for node in test.left if only_left else test.nodes:
        label, real = f" ({node.label})" if node.label else "", ", in a real alarm" * node.real
        when = f" {clock(node.time)} by {test.by}{real}" if node.time else ""
        yield f"  {node.room}/{node.node}{label}: {node.result}{when}"
    if not only_left:
        yield "A node passes when it reaches alarm level. This record claims compliance with no standard."
