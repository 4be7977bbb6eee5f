"""`emberwatch console`: the control room's page, from the topics."""

from typing import Annotated

import typer

from emberwatch.commands import ConfigFile, Prefix, Servers, app, settings
from emberwatch.commands.user import AccountsFile, accounts_path
from schemas.errors import InputError

PORT = 8080


@app.command()
def console(
    servers: Servers = None,
    prefix: Prefix = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs accounts or a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = PORT,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="Slow wrong passwords by the address in X-Forwarded-For.")
    ] = False,
    accounts_file: AccountsFile = None,
    config_file: ConfigFile = None,
) -> None:
    """Serve the control room's web page."""
    import asyncio
    import os

    from emberwatch.console.access import TOKEN_VARIABLE, Access
    from emberwatch.console.accounts import Accounts
    from emberwatch.console.board import Board
    from emberwatch.console.kafka import KafkaFeed
    from emberwatch.console.server import Console
    from streams.app.garbage import collect_rarely
    from streams.kafka.clients import client_options
    from streams.monitoring.logs import configure_logs

    config = settings(config_file, servers, prefix)
    token, accounts = os.environ.get(TOKEN_VARIABLE, ""), Accounts(accounts_path(accounts_file, config_file))
    if accounts_file and not accounts.in_use and not token:
        raise InputError(f"there is no file of accounts {accounts_file}; `emberwatch user add` makes it")
    access = Access(host, token, accounts, behind_proxy)
    client_options(config.broker)  # a missing password or certificate is not an outage to wait out
    configure_logs(config.monitoring)
    collect_rarely()

    async def serve() -> None:
        board = Board(config)
        page = Console(board, KafkaFeed(board, config), access)
        await page.run(port, lambda address: typer.echo(f"The console is at {address}"))

    asyncio.run(serve())
