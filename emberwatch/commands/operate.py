"""What an operator can do from a terminal."""

import getpass
import re
import uuid
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from emberwatch.commands import AsJson, ConfigFile, Prefix, Servers, app, broker_settings, settings
from schemas.errors import InputError

if TYPE_CHECKING:
    from schemas.config.broker import Broker
    from schemas.config.settings import Config
    from schemas.events import IncidentEvent

ANSWER_S = 30

IncidentId = Annotated[str, typer.Argument(metavar="INCIDENT", help="As `emberwatch incidents` shows it.")]
Site = Annotated[str | None, typer.Option("--site", help="Where not given, the one whose settings have that place.")]
By = Annotated[str | None, typer.Option("--by", help="Who asks; your login name where not given.")]
Why = Annotated[str, typer.Option("--why", help="The reason, for the record.")]
Room = Annotated[str | None, typer.Argument(metavar="[ROOM]", help="One room, in place of a zone or a storey.")]
Zone = Annotated[str | None, typer.Option("--zone", help="Every room of this zone.")]
Storey = Annotated[str | None, typer.Option("--storey", help="Every room of this storey, or the zone's rooms on it.")]
Verdict = Annotated[Literal["fire", "nuisance", "test"], typer.Option("--as", help="What it turned out to be.")]
Cause = Annotated[str, typer.Option("--cause", help="Of a nuisance: steam, cooking, dust...")]


@app.command()
def incidents(
    broker: Servers = None, prefix: Prefix = None, as_json: AsJson = False, config_file: ConfigFile = None
) -> None:
    """List the open incidents: alarms first, and the rooms of one fire together, from its origin on."""
    import asyncio

    from emberwatch.command_client import open_incidents
    from emberwatch.printing import show

    still_open = asyncio.run(open_incidents(broker_settings(config_file, broker, prefix)))
    fires: dict[str, list[IncidentEvent]] = {}
    for event in sorted(still_open, key=lambda event: (event.test, event.level, event.raised)):
        fires.setdefault(event.origin_incident or event.incident, []).append(event)
    for origin, fire in fires.items():
        for event in sorted(fire, key=lambda event: (event.incident != origin, event.raised)):
            show(event, as_json)
    if not still_open:
        typer.echo("No incident is open. This says nothing of faults, or of whether a worker runs.", err=True)


def _on_incident(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(
        incident: IncidentId,
        by: By = None,
        why: Why = "",
        broker: Servers = None,
        prefix: Prefix = None,
        as_json: AsJson = False,
        config_file: ConfigFile = None,
    ) -> None:
        send_command(broker_settings(config_file, broker, prefix), as_json, name, by, why, incident=incident)


def _on_room(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(
        room: Annotated[str, typer.Argument(metavar="ROOM")],
        site: Site = None,
        by: By = None,
        why: Why = "",
        broker: Servers = None,
        prefix: Prefix = None,
        as_json: AsJson = False,
        config_file: ConfigFile = None,
    ) -> None:
        config = settings(config_file, broker, prefix)
        send_command(config.broker, as_json, name, by, why, site=site or site_with(config, room=room), room=room)


_on_incident("acknowledge", "Say that a person has seen an incident, which stops its reminders.")
_on_incident("withdraw", "Take back the verdict on an incident, and what it has taught.")
_on_room("inspect", "Show what a room has learned.")
_on_room("reset", "Forget all that a room has learned.")


@app.command()
def retire(
    node: Annotated[str | None, typer.Argument(metavar="[NODE]")] = None,
    fault: Annotated[str | None, typer.Option("--fault", help="The nodes or rooms of this open fault.")] = None,
    gateway: Annotated[str | None, typer.Option("--gateway", help="The silent nodes behind this gateway.")] = None,
    room: Annotated[str | None, typer.Option("--room", help="This room, with all its nodes.")] = None,
    site: Site = None,
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Forget nodes that are gone for good: one, or those of a fault, a gateway or a room."""
    config, fields = settings(config_file, broker, prefix), {"fault": fault, "gateway": gateway}
    site = site or (None if fault else site_with(config, node=node, room=room))
    send_command(config.broker, as_json, "retire", by, why, site=site, node=node, room=room, **fields)


@app.command()
def close(
    incident: IncidentId,
    verdict: Verdict,
    cause: Cause = "",
    whole_fire: Annotated[
        bool, typer.Option("--whole-fire", help="Close every room that this fire has reached.")
    ] = False,
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """End an incident with a verdict."""
    fields = {"incident": incident, "verdict": verdict, "cause": cause, "whole_fire": whole_fire}
    send_command(broker_settings(config_file, broker, prefix), as_json, "close", by, why, **fields)


@app.command()
def correct(
    incident: IncidentId,
    verdict: Verdict,
    cause: Cause = "",
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Replace the verdict on a closed incident."""
    fields = {"incident": incident, "verdict": verdict, "cause": cause}
    send_command(broker_settings(config_file, broker, prefix), as_json, "correct", by, why, **fields)


@app.command()
def maintenance(
    until: Annotated[str, typer.Option("--until", help="A time in the site's zone, a span such as 90m or 2h, or now.")],
    room: Room = None,
    zone: Zone = None,
    storey: Storey = None,
    site: Site = None,
    by: By = None,
    why: Why = "",
    broker: Servers = None,
    prefix: Prefix = None,
    as_json: AsJson = False,
    config_file: ConfigFile = None,
) -> None:
    """Mark the events of a room, a zone or a storey as maintenance until a time."""
    config = settings(config_file, broker, prefix)
    fields = area_until(config, site, until, room=room, zone=zone, storey=storey)
    send_command(config.broker, as_json, "maintenance", by, why, **fields)


def area_until(config: "Config", site: str | None, until: str, **area: str | None) -> dict[str, Any]:
    """The fields of a command that holds for an area until a time."""
    site = site or site_with(config, **area)
    return {"site": site, "until": moment(until, config.site(site).time_zone), **area}


def site_with(config: "Config", **places: str | None) -> str:
    """The site whose settings list every place that is named. What no site lists belongs to `default`."""
    named = {(kind, name) for kind, name in places.items() if name}
    found = []
    for name, site in config.sites.items():
        listed = {
            *(("room", room) for room in [*site.rooms, *(node.room for node in site.nodes.values())]),
            *(("node", node) for node in site.nodes),
            *(("zone", room.zone) for room in site.rooms.values()),
            *(("storey", room.storey) for room in site.rooms.values()),
        }
        if named and named <= listed:
            found.append(name)
    if len(found) > 1 and "default" not in found:
        raise InputError(f"the sites {', '.join(found)} all have that place; give --site")
    if not found and (places.get("zone") or places.get("storey")) and len(config.sites) == 1:
        found = list(config.sites)  # only settings have these, and the worker's refusal offers the nearest name
    return found[0] if len(found) == 1 else "default"


def moment(text: str, time_zone: str) -> datetime:
    """
    >>> moment("2027-07-01 18:00", "Europe/Berlin").isoformat()
    '2027-07-01T18:00:00+02:00'
    """
    from zoneinfo import ZoneInfo

    if text == "now":
        return datetime.fromtimestamp(0, UTC)  # in the past by any clock
    if span := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(m|min|h|d)", text):
        return datetime.now(UTC) + timedelta(minutes=float(span[1]) * {"h": 60, "d": 1440}.get(span[2], 1))
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--until {text!r} is neither a span such as 2h nor a time such as 2027-01-02T18:00") from None
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(time_zone))


def send_command(broker: "Broker", as_json: bool, name: str, by: str | None, why: str, **fields: Any) -> None:
    """Send a command, show the answer, and exit with whether it was applied."""
    import asyncio

    import msgspec

    from emberwatch.command_client import ask, site_of, site_of_fault
    from emberwatch.printing import show
    from schemas.commands import Command

    if incident := fields.get("incident"):
        fields["site"] = asyncio.run(site_of(broker, incident))
    elif (fault := fields.get("fault")) and not fields["site"]:
        fields["site"] = asyncio.run(site_of_fault(broker, fault))
    try:
        signed = {"command": name, "id": uuid.uuid4().hex, "by": by or getpass.getuser(), "why": why}
        command = msgspec.convert(signed | fields, Command)
    except msgspec.ValidationError as error:
        raise InputError(f"the command cannot be sent: {error}") from error
    notice = asyncio.run(ask(broker, command, ANSWER_S))
    show(notice, as_json)
    raise typer.Exit(0 if notice.applied else 1)
