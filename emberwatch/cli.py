"""The entry point: finds the commands, and turns a user's mistake into a sentence."""

import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
import tempfile
from pathlib import Path

from schemas.errors import InputError


def main() -> None:
    status = 0
    try:
        _prepare_environment()
        _run_command()
    except* KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except* (InputError, OSError) as errors:
        if not errors.subgroup(BrokenPipeError):
            print(f"emberwatch: {_explain(errors)}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python flushes standard output again, and complains
        status = 2
    finally:
        gc.freeze()  # or Python's exit walks every object of every library once more
    sys.exit(status)


def _run_command() -> None:
    from emberwatch import commands

    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    try:
        commands.app(prog_name="emberwatch")
    finally:
        print(end="", flush=True)  # a full disk must be our error, not one of Python's exit


def _prepare_environment() -> None:
    gc.set_threshold(20_000)  # at Python's 700, collecting takes a fifth of the time that imports need
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Our matrices are small: a pool of BLAS threads would spin on every core and gain nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba fails with nowhere to keep its kernels, as for a service's user with no home under a read-only install.
    places = Path(__file__).parent, os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~")  # noqa: PTH111
    if "NUMBA_CACHE_DIR" not in os.environ and not any(os.access(place, os.W_OK) for place in places):
        folder = Path(tempfile.gettempdir(), f"emberwatch-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        is_ours = folder.lstat().st_uid == os.getuid()  # what lies there is run as code
        os.environ["NUMBA_CACHE_DIR"] = str(folder) if is_ours else tempfile.mkdtemp()


def _explain(error: Exception) -> str:
    """
    >>> _explain(FileNotFoundError(2, "No such file or directory", "site.toml"))
    'site.toml: No such file or directory'
    """
    if isinstance(error, ExceptionGroup):
        return _explain(error.exceptions[0])
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
