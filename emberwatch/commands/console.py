"""`emberwatch console`: the control room's page, from the topics."""

from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, Prefix, Servers, app, settings

PORT = 8080


@app.command()
def console(
    servers: Servers = None,
    prefix: Prefix = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs EMBERWATCH_CONSOLE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = PORT,
    config_file: ConfigFile = None,
) -> None:
    """Serve the control room's web page."""
    import asyncio
    import os

    from emberwatch.console.access import TOKEN_VARIABLE, Access
    from emberwatch.console.board import Board
    from emberwatch.console.kafka import KafkaFeed
    from emberwatch.console.server import Console
    from streams.kafka.topics import ensure_topics
    from streams.monitoring.logs import configure_logs

    config = settings(config_file, servers, prefix)
    access = Access(host, os.environ.get(TOKEN_VARIABLE, ""))
    configure_logs(config.monitoring)

    async def serve() -> None:
        partitions = await ensure_topics(config)
        board = Board(config)
        page = Console(board, KafkaFeed(board, config.broker, partitions), access)
        await page.run(port, lambda address: typer.echo(f"The console is at {address}"))

    asyncio.run(serve())
