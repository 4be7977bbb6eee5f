"""`emberwatch user`: the console's accounts. A running console follows each change at once."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emberwatch.commands import AsJson, ConfigFile, app
from schemas.errors import InputError

if TYPE_CHECKING:
    from emberwatch.console.accounts import Account

user = typer.Typer(help="Manage the console's accounts.", no_args_is_help=True)
app.add_typer(user, name="user")

AccountsFile = Annotated[
    Path | None,
    typer.Option(
        "--accounts",
        envvar="EMBERWATCH_ACCOUNTS",
        help="The file of accounts.",
        show_default="accounts.json beside the settings file, or in your configuration folder",
    ),
]
UserName = Annotated[str, typer.Argument(metavar="NAME", help="As it is recorded with each action.")]


class RoleChoice(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ENGINEER = "engineer"


def accounts_path(accounts_file: Path | None, config_file: Path | None) -> Path:
    if config_file and not config_file.exists():
        raise InputError(f"{config_file}: No such file or directory")
    folder = config_file.parent if config_file else Path(typer.get_app_dir("emberwatch"))
    return accounts_file or folder / "accounts.json"


@user.command()
def add(
    name: UserName,
    role: Annotated[
        RoleChoice | None, typer.Option(help="What it may do.", show_default="operator; viewer for a display")
    ] = None,
    display: Annotated[bool, typer.Option("--display", help="A wall display: a viewer that stays signed in.")] = False,
    accounts_file: AccountsFile = None,
    config_file: ConfigFile = None,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    from emberwatch.console.accounts import Account, checked_name, editing, hashed, key_of

    role = role or (RoleChoice.VIEWER if display else RoleChoice.OPERATOR)
    _check_display(display, role)
    path = accounts_path(accounts_file, config_file)
    account = Account(checked_name(name), role.value, hashed(_password()), display)
    with editing(path) as accounts:
        if (taken := accounts.setdefault(key_of(name), account)) is not account:
            raise InputError(f"{path} already has the account {taken.name!r}")
    typer.echo(f"Added {account.name} as {role} to {path}.")


@user.command()
def remove(name: UserName, accounts_file: AccountsFile = None, config_file: ConfigFile = None) -> None:
    """Remove an account, and end its sessions."""
    from emberwatch.console.accounts import editing, key_of

    with editing(accounts_path(accounts_file, config_file)) as accounts:
        account = accounts.pop(key_of(_find(accounts, name).name))
    typer.echo(f"Removed {account.name}." + ("" if accounts else " No account is left, and sign-in is still needed."))


@user.command()
def password(name: UserName, accounts_file: AccountsFile = None, config_file: ConfigFile = None) -> None:
    """Set a new password, and end the account's sessions."""
    import secrets

    from emberwatch.console.accounts import editing, hashed

    password_hash = hashed(_password())
    with editing(accounts_path(accounts_file, config_file)) as accounts:
        account = _find(accounts, name)
        account.password_hash, account.session_key = password_hash, secrets.token_hex()
    typer.echo(f"{account.name} has a new password, and is signed out everywhere.")


@user.command()
def role(name: UserName, role: RoleChoice, accounts_file: AccountsFile = None, config_file: ConfigFile = None) -> None:
    """Change what an account may do."""
    from emberwatch.console.accounts import editing

    with editing(accounts_path(accounts_file, config_file)) as accounts:
        account = _find(accounts, name)
        _check_display(account.display, role)
        account.role = role.value
    typer.echo(f"{account.name} now has the role {role}.")


@user.command("list")
def list_accounts(accounts_file: AccountsFile = None, config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """List the accounts."""
    import json

    from emberwatch.console.accounts import read

    path = accounts_path(accounts_file, config_file)
    accounts = read(path)
    for _, account in sorted(accounts.items()):
        fields = {"name": account.name, "role": account.role, "display": account.display}
        typer.echo(json.dumps(fields) if as_json else f"{account.role:9}{account.name}{' (display)' * account.display}")
    if not accounts and not as_json:
        typer.echo(f"There are no accounts in {path}.")


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace")


def _check_display(display: bool, role: RoleChoice) -> None:
    if display and role != RoleChoice.VIEWER:
        raise InputError("a display stays signed in, so it can only be a viewer")


def _find(accounts: "dict[str, Account]", name: str) -> "Account":
    from emberwatch.console.accounts import key_of
    from schemas.config.section import suggestion

    if key_of(name) not in accounts:
        raise InputError(f"there is no account {name!r}{suggestion(name, (each.name for each in accounts.values()))}")
    return accounts[key_of(name)]
