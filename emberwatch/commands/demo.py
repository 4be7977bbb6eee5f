"""`emberwatch demo` and `simulate`: a simulated mall, live or as a file."""

from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, app, settings
from schemas.errors import InputError


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port.", show_default="a free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    servers: Annotated[
        str | None, typer.Option("--broker", help="Go through this Kafka, on topics of its own.")
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(help="With --broker: send to the running service of this prefix, and its webhooks.")
    ] = None,
    config_file: ConfigFile = None,
) -> None:
    """Watch fires and nuisances in a simulated mall. It needs no broker."""
    import asyncio
    import threading
    import webbrowser

    from emberwatch.demo.play import play
    from emberwatch.demo.service import leave_service, own_service
    from streams.monitoring.logs import configure_logs

    if prefix and not servers:
        raise InputError("--prefix needs --broker; without both, the demo uses no Kafka")
    config = settings(config_file, servers, prefix)
    configure_logs(config.monitoring)

    def announce(address: str) -> None:
        typer.echo(f"The console is at {address}  (Ctrl-C stops the demo)")
        if prefix:
            typer.echo(f"It needs: emberwatch worker --broker {servers} --prefix {prefix}")
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    async def run() -> None:
        if not servers or prefix:
            await play(config, bool(servers), port, announce)
            if prefix:
                typer.echo("Taking the simulated mall out of the service.")
                await leave_service(config.broker)
            return
        async with own_service(config, config_file) as own:
            typer.echo(f"The demo has its own worker, and topics under {own.broker.prefix} until it ends.")
            await play(own, True, port, announce)

    asyncio.run(run())


@app.command()
def simulate(
    out: Annotated[Path, typer.Argument(metavar="FILE", help="A new CSV file.")], config_file: ConfigFile = None
) -> None:
    """Write a small simulated recording, to try `replay` and `send` on."""
    import time

    from emberwatch.demo.recording import write_recording

    settings(config_file)
    with out.open("x", encoding="utf-8", newline="") as file:
        count = write_recording(file, time.time())
    typer.echo(f"Wrote {count:,} simulated readings to {out}: cooking fumes, a smouldering cable and a flaming fire.")
