"""`emberwatch schema`: what the public topics carry, for other people's tools."""

from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, Prefix, app, settings
from schemas.errors import InputError


@app.command()
def schema(
    topic: Annotated[str, typer.Argument(help="A topic, such as readings or alarms.")] = "asyncapi",
    out: Annotated[Path | None, typer.Option(help="Write all the documents into this folder instead.")] = None,
    prefix: Prefix = None,
    config: ConfigFile = None,
) -> None:
    """Print a topic's JSON Schema, or the AsyncAPI document of all topics."""
    from schemas.asyncapi import documents

    by_name = documents(settings(config, prefix=prefix).broker)
    if topic not in by_name:
        raise InputError(f"there is no schema {topic!r}; there are {', '.join(by_name)}")
    if out is None:
        typer.echo(by_name[topic], nl=False)
        return
    out.mkdir(parents=True, exist_ok=True)
    for name, document in by_name.items():
        (out / f"{name}.json").write_bytes(document)
    typer.echo(f"Wrote {len(by_name)} documents to {out}")
