"""The entry point: finds the commands, and turns a user's mistake into a sentence."""

import importlib
import os
import pkgutil
import sys

from emberwatch import commands
from schemas.errors import InputError


def main() -> None:
    # Our matrices are small: a pool of BLAS threads would spin on every core and gain nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    try:
        commands.app(prog_name="emberwatch")
    except (InputError, OSError) as error:
        print(f"emberwatch: {error}", file=sys.stderr)
        sys.exit(2)
