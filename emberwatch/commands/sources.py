"""`emberwatch source mqtt`."""

import typer

from emberwatch.commands import ConfigFile, MetricsPort, Prefix, Servers, app, settings
from schemas.errors import InputError

source = typer.Typer(help="Carry another system's messages to Kafka.", no_args_is_help=True)
app.add_typer(source, name="source")


@source.command()
def mqtt(
    broker: Servers = None, prefix: Prefix = None, metrics_port: MetricsPort = None, config_file: ConfigFile = None
) -> None:
    """Carry the messages of the [[mqtt]] brokers in the settings to Kafka, as readings."""
    import uvloop

    from streams.sources.mqtt import run_source

    config = settings(config_file, broker, prefix)
    if not config.mqtt:
        raise InputError("name a broker, with an [[mqtt]] table in the settings")
    uvloop.run(run_source(config, metrics_port or config.monitoring.mqtt_source_port))
