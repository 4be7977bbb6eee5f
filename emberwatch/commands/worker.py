"""`emberwatch worker`: the service."""

import sys

from emberwatch.commands import ConfigFile, MetricsPort, Prefix, Servers, app, settings
from schemas.errors import InputError


@app.command()
def worker(
    broker: Servers = None, prefix: Prefix = None, config: ConfigFile = None, metrics_port: MetricsPort = None
) -> None:
    """Read readings from Kafka and publish alarms. Start more to share the work."""
    from msgspec.structs import replace

    if sys.platform == "win32":
        raise InputError("the service needs Linux or macOS; on Windows, run it in WSL or a container")
    chosen = settings(config, broker, prefix)
    chosen = replace(chosen, monitoring=replace(chosen.monitoring, port=metrics_port or chosen.monitoring.port))

    from streams.app.process import run_worker

    run_worker(chosen)
