"""`emberwatch demo`: a simulated mall and the console."""

from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, Prefix, app, settings


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port.", show_default="a free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    servers: Annotated[
        str | None, typer.Option("--broker", help="Send through this Kafka to a running worker.")
    ] = None,
    prefix: Prefix = None,
    config_file: ConfigFile = None,
) -> None:
    """Watch fires and nuisances in a simulated mall. It needs no broker."""
    import asyncio
    import threading
    import webbrowser

    from emberwatch.demo.play import play
    from streams.monitoring.logs import configure_logs

    config = settings(config_file, servers, prefix)
    configure_logs(config.monitoring)

    def announce(address: str) -> None:
        typer.echo(f"The console is at {address}  (Ctrl-C stops the demo)")
        if servers:
            typer.echo(f"It needs: emberwatch worker --broker {servers} --prefix {config.broker.prefix}")
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    asyncio.run(play(config, servers is not None, port, announce))
