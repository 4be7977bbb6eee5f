"""The console's accounts: one JSON file, which `emberwatch user` writes and every console rereads when it changes."""

import fcntl
import logging
import os
import secrets
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import msgspec
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from schemas.errors import InputError
from schemas.names import MAX_NAME_LENGTH, Name

Role = Literal["viewer", "operator", "engineer"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024
HASHER = PasswordHasher()

log = logging.getLogger(__name__)


class Account(msgspec.Struct, forbid_unknown_fields=True):
    name: Name
    role: Role
    password_hash: str
    display: bool = False  # a viewer that stays signed in
    session_key: str = msgspec.field(default_factory=secrets.token_hex)  # signs its cookies: a new one ends them all


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    accounts: list[Account]


class Accounts:
    """The file as a running console sees it."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.error: str | None = None  # why the file's present content is not the one in use
        self._stamp = self._file_stamp()
        self._ever_present = self._stamp is not None
        self._by_key = read(path) if path else {}

    @property
    def in_use(self) -> bool:
        """Once there has been a file, losing it must not open the console to everyone."""
        self._reread()
        return self._ever_present

    def find(self, name: str) -> Account | None:
        self._reread()
        return self._by_key.get(key_of(name))

    def _file_stamp(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            if self.path:
                status = self.path.stat()
                return status.st_ino, status.st_ctime_ns, status.st_size
        return None

    def _reread(self) -> None:
        if self.path and (stamp := self._file_stamp()) != self._stamp:
            self._stamp, self._ever_present = stamp, True
            try:
                self._by_key, self.error = read(self.path), None
            except (InputError, OSError) as error:  # a slip in the file must not sign the guards out
                self.error = f"Changes to the accounts are not in effect: {error}"
                log.error("%s", self.error)


def key_of(name: str) -> str:
    """Phones add capitals and spaces.

    >>> key_of(" Ada  Lovelace ")
    'ada lovelace'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"a name needs 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password.strip()) <= LONGEST_PASSWORD:
        raise InputError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
    return HASHER.hash(_as_bytes(password))


def is_password(account: Account | None, password: str) -> bool:
    """It takes as long for a name that has no account."""
    try:
        return HASHER.verify(account.password_hash if account else _decoy_hash(), _as_bytes(password)) and bool(account)
    except (VerificationError, InvalidHashError):
        return False


def read(path: Path) -> dict[str, Account]:
    try:
        accounts = msgspec.json.decode(path.read_text("utf-8-sig"), type=_File).accounts
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a file of accounts: {error}") from None
    return {key_of(account.name): account for account in accounts}


@contextmanager
def editing(path: Path) -> Iterator[dict[str, Account]]:
    """The accounts by `key_of` their names. One editor at a time, and a console never sees half a file."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        accounts = read(path)
        yield accounts
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as new:
            new.write(msgspec.json.format(msgspec.json.encode(_File(1, list(accounts.values())))) + b"\n")
            new.flush()
            os.fsync(new.fileno())
            with suppress(FileNotFoundError, PermissionError):  # the console's own user must still be able to read it
                old = path.stat()
                os.fchmod(new.fileno(), old.st_mode)
                os.fchown(new.fileno(), old.st_uid, old.st_gid)
        Path(new.name).replace(path)
    finally:
        os.close(folder)


def _as_bytes(password: str) -> bytes:
    return unicodedata.normalize("NFKC", password).strip().encode(errors="replace")


@cache
def _decoy_hash() -> str:
    return HASHER.hash(secrets.token_hex())
