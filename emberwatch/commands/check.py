"""`emberwatch check`: try the settings file, and a sample of input under it, with no broker."""

from pathlib import Path
from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, app


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(metavar="CONFIG", help="The TOML settings file.")] = None,
    sample: Annotated[
        list[Path] | None, typer.Option(help="A message (.json) or a file of readings; shows what it becomes.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="The sample's topic; else the one that reads it best.")] = None,
    header: Annotated[list[str] | None, typer.Option(help="A Kafka header of the sample, as NAME=VALUE.")] = None,
    config: ConfigFile = None,
) -> None:
    """Validate the settings, and show what a sample message becomes."""
    from emberwatch.checking.building import judge
    from emberwatch.checking.contacts import review_contacts
    from emberwatch.checking.samples import Seen, describe_file, describe_message
    from emberwatch.checking.settings import check_models, describe_settings
    from schemas.building.review import review_sample
    from schemas.config.loading import load_and_review
    from schemas.errors import InputError
    from schemas.names import printable

    path = file or config
    if not (path or sample):
        raise InputError("name the settings file to check, or give a --sample")
    configured, flaws = load_and_review(path)
    flaws = [*flaws, *review_contacts(configured)]
    check_models(configured)
    if path:
        verdict = "has mistakes" if any(flaw.certain for flaw in flaws) else "is valid"
        typer.echo("\n".join(map(printable, [f"{path} {verdict}.", *describe_settings(configured)])))
    headers = [(name, value.encode()) for name, _, value in (text.partition("=") for text in header or ())]
    seen: Seen = set()
    for each in sample or ():
        if topic or each.suffix.lower() == ".json":
            lines = describe_message(each, configured, topic, headers, seen)
        else:
            lines = describe_file(each, configured, seen)
        for line in lines:
            typer.echo(printable(line))
    for line in judge([*flaws, *review_sample(configured, seen)]):
        typer.echo(line)
