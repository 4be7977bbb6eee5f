"""`sink influx` and `sink webhook`."""

from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, MetricsPort, Prefix, Servers, settings, sink
from schemas.errors import InputError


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

    from msgspec.structs import asdict

    from schemas.config.outputs import Influx
    from streams.sinks.influx.sink import influx_destination
    from streams.sinks.service import run_sink

    config = settings(config_file, broker, prefix)
    chosen = asdict(config.influx) if config.influx else {}
    chosen |= {key: value for key, value in {"url": url, "org": org, "bucket": bucket}.items() if value}
    if "url" not in chosen:
        raise InputError("say where InfluxDB is, with --url or with url in the [influx] table of the settings")
    port = metrics_port or config.monitoring.influx_sink_port
    asyncio.run(run_sink(config, [influx_destination(Influx(**chosen))], port))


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
    from functools import partial
    from hashlib import blake2b

    from schemas.config.outputs import Webhook
    from streams.sinks.service import run_sink
    from streams.sinks.webhook.sink import tell_of_outages, webhook_destination

    config = settings(config_file, broker, prefix)
    # Named after the address, so that two commands with different ones never split the events between them.
    receivers = (Webhook(blake2b(url.encode(), digest_size=4).hexdigest(), url),) if url else config.webhooks
    if not receivers:
        raise InputError("name a receiver, with --url or with a [[webhooks]] table in the settings")
    port = metrics_port or config.monitoring.webhook_sink_port
    destinations = [webhook_destination(receiver) for receiver in receivers]
    asyncio.run(run_sink(config, destinations, port, partial(tell_of_outages, config, receivers)))
