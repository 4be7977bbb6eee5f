"""`emberwatch send`: a recording into Kafka."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, Prefix, Servers, app, settings

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV or JSON Lines, gzipped or not.")]
Live = Annotated[bool, typer.Option("--live", help="Play at the recorded pace, with the times moved to now.")]


@app.command()
def send(
    files: Files, broker: Servers = None, prefix: Prefix = None, config: ConfigFile = None, live: Live = False
) -> None:
    """Send files' readings, commands and factors to Kafka, creating any missing topics."""
    import asyncio
    import logging

    from rich.console import Console

    from schemas.events import Reject
    from schemas.files.readings import read_windows
    from schemas.frames import Frame
    from streams.kafka.sending import send_frames

    chosen = settings(config, broker, prefix)
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # its failures reach us as errors

    def windows() -> Iterator[list[Frame]]:
        for item in read_windows(files, chosen):
            if isinstance(item, Reject):
                typer.echo(f"emberwatch: {item.source} is not sent: {item.reason}", err=True)
            else:
                yield item

    with Console(stderr=True).status("Reading") as status:
        sending = send_frames(chosen, windows(), live, lambda sent: status.update(f"Sent {sent.readings:,} readings"))
        sent = asyncio.run(sending)
    requests = f" and {sent.requests:,} commands or factors" if sent.requests else ""
    typer.echo(f"Sent {sent.readings:,} readings{requests} to {chosen.broker.topic('readings')}.")
