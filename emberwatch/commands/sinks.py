"""`sink influx`, `sink webhook`, `sink notify` and `sink alerts`."""

from typing import TYPE_CHECKING, Annotated

import typer

from emberwatch.commands import ConfigFile, MetricsPort, Prefix, Servers, settings, sink
from schemas.errors import InputError

if TYPE_CHECKING:
    from schemas.config.settings import Config


@sink.command()
def influx(
    url: Annotated[str | None, typer.Option(help="The server, such as http://127.0.0.1:8086.")] = None,
    org: Annotated[str | None, typer.Option(help="The organisation; emberwatch unless set.")] = None,
    bucket: Annotated[str | None, typer.Option(help="The bucket; emberwatch unless set.")] = None,
    broker: Servers = None,
    prefix: Prefix = None,
    metrics_port: MetricsPort = None,
    config_file: ConfigFile = None,
) -> None:
    """Write readings, beliefs, incidents, faults and grades to InfluxDB.

    The token comes from EMBERWATCH_INFLUX_TOKEN.
    """
    import asyncio
    from functools import partial

    from msgspec.structs import asdict

    from schemas.config.outputs import Influx
    from streams.sinks.consumer import consume
    from streams.sinks.influx.sink import influx_destination
    from streams.sinks.service import run_sink

    config = settings(config_file, broker, prefix)
    chosen = asdict(config.influx) if config.influx else {}
    chosen |= {key: value for key, value in {"url": url, "org": org, "bucket": bucket}.items() if value}
    if "url" not in chosen:
        raise InputError("say where InfluxDB is, with --url or with url in the [influx] table of the settings")
    port = metrics_port or config.monitoring.influx_sink_port
    destination = influx_destination(Influx(**chosen), config.sites)
    asyncio.run(run_sink(config, [destination.part], port, partial(consume, destination, config)))


@sink.command()
def webhook(
    url: Annotated[str | None, typer.Option(help="One receiver of JSON, in place of those in the settings.")] = None,
    broker: Servers = None,
    prefix: Prefix = None,
    metrics_port: MetricsPort = None,
    config_file: ConfigFile = None,
) -> None:
    """Send incidents and faults to HTTP receivers, signed, as JSON or CAP 1.2.

    The signing secret comes from EMBERWATCH_WEBHOOK_SECRET.
    """
    import asyncio
    from hashlib import blake2b

    from schemas.config.outputs import Webhook
    from streams.sinks.service import run_sink
    from streams.sinks.webhook.sink import WebhookSink

    config = settings(config_file, broker, prefix)
    # Named after the address, so that two commands with different ones never split the events between them.
    receivers = (Webhook(blake2b(url.encode(), digest_size=4).hexdigest(), url),) if url else config.webhooks
    if not receivers:
        raise InputError("name a receiver, with --url or with a [[webhooks]] table in the settings")
    port = metrics_port or config.monitoring.webhook_sink_port
    webhooks = WebhookSink(config, receivers)
    asyncio.run(run_sink(config, webhooks.parts, port, webhooks.run))


@sink.command()
def notify(
    test: Annotated[bool, typer.Option("--test", help="Send each contact a test message, and stop.")] = False,
    broker: Servers = None,
    prefix: Prefix = None,
    metrics_port: MetricsPort = None,
    config_file: ConfigFile = None,
) -> None:
    """Tell the [[contacts]] of fires by mail, SMS, push or chat, and escalate until one acknowledges."""
    import asyncio

    from streams.sinks.notify.sink import NotifySink
    from streams.sinks.service import run_sink

    config = settings(config_file, broker, prefix)
    if not config.contacts:
        raise InputError("name whom to tell, with a [[contacts]] table in the settings")
    if test:
        if problem := config.notify.link_problem:
            typer.echo(f"Note: {problem}", err=True)
        asyncio.run(_send_tests(config))
    else:
        contacts = NotifySink(config)
        asyncio.run(run_sink(config, contacts.parts, metrics_port or config.monitoring.notify_sink_port, contacts.run))


@sink.command()
def alerts(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Where Alertmanager posts, to /alerts.")] = 9106,
    config_file: ConfigFile = None,
) -> None:
    """Pass Alertmanager's alerts about the service on to the Apprise address in EMBERWATCH_ON_CALL_URL."""
    import asyncio

    from schemas.config.contacts import Contact
    from streams.sinks.notify.relay import relay
    from streams.sinks.service import run_sink

    config, on_call = settings(config_file), Contact("on-call", "EMBERWATCH_ON_CALL_URL")
    asyncio.run(run_sink(config, [], None, lambda _: relay(on_call, config.monitoring.host, port)))


async def _send_tests(config: "Config") -> None:
    import asyncio

    from schemas.names import printable
    from streams.sinks.notify.channel import Channel
    from streams.sinks.notify.messages import trial

    channels = {contact.name: Channel(contact) for contact in config.contacts}
    answers = await asyncio.gather(*(channel.send(trial(name, config)) for name, channel in channels.items()))
    for (name, channel), answer in zip(channels.items(), answers, strict=True):
        outcome = f"sent by {channel.service_name}" if answer.result == "accepted" else f"NOT SENT: {answer.cause}"
        typer.echo(printable(f"{name}: {outcome}"))
    if any(answer.result != "accepted" for answer in answers):
        raise typer.Exit(1)
