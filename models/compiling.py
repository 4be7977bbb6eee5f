"""How loops over readings are compiled. The first run after an install waits for it, so it is kept cheap.

A `kernel` is called from Python, and is kept on disk. A `helper` is compiled as a part of the kernels that call it,
and is plain Python anywhere else.

Neither can allocate: a kernel fills the arrays that it is given, which spares it all counting of references. In both,
write loops over elements. Numba takes seconds to compile one `np.where`, `max()` of an array or assignment of an array
to a slice. Import `min` and `max` from here.
"""

import builtins
import hashlib
import operator
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.extending import lower_builtin, register_jitable, type_callable

from schemas.packing import Array

F = TypeVar("F", bound=Callable[..., Any])


class _Compiler(CompilerBase):
    """Numba's own, less the passes for what kernels do not have: closures, `with`, array expressions and inlining."""

    def define_pipelines(self) -> list[Any]:
        needless = "with_lifting", "inline_closure_likes", "inline_overloads", "nopython_rewrites"
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(step, name) for step, name in pipeline.passes if step.name() not in needless]
        pipeline.finalize()
        return [pipeline]


_OPTIONS: dict[str, Any] = {"no_cfunc_wrapper": True, "_nrt": False, "pipeline_class": _Compiler}
_IMPORT = re.compile(r"^from ((?:streams|models|schemas)\b\S*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: F, error_model: str = "python") -> F:
    # Numba checks only a kernel's own file, but builds in the helpers and constants of others. This names its cache.
    function.__qualname__ += f"_{_digest(function.__module__)[:12]}"
    options: dict[str, Any] = {**_OPTIONS, "error_model": error_model}
    return cast(F, njit(cache=True, **options)(function))


def unchecked_kernel(function: F) -> F:
    """In it and its helpers a division by zero gives infinity or NaN, as in numpy."""
    return kernel(function, error_model="numpy")


def helper(function: F) -> F:
    return register_jitable(**_OPTIONS)(function)


def _in_line(builtin: F, beats: Callable[[Any, Any], Any]) -> F:
    """`min` or `max` of two or three numbers as a few instructions. Numba compiles a function for each mix of types."""

    def function(*args: Any, **kwargs: Any) -> Any:
        return builtin(*args, **kwargs)

    def typer(context: Any) -> Any:
        return lambda a, b, c=None: context.unify_types(a, b, c or b)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        common = signature.return_type
        best, *others = (context.cast(builder, *arg, common) for arg in zip(args, signature.args, strict=True))
        for other in others:
            wins = context.get_function(beats, types.boolean(common, common))(builder, (other, best))
            best = builder.select(wins, other, best)
        return best

    type_callable(function)(typer)
    lower_builtin(function, types.VarArg(types.Number))(lower)
    return cast(F, function)


min, max = _in_line(builtins.min, operator.lt), _in_line(builtins.max, operator.gt)


def new_triples(most: int) -> Array:
    """What a kernel fills with `append` in place of a list."""
    return np.empty((most, 3), np.int32)


@helper
def append(triples: Array, count: int, first: int, second: int, third: int) -> int:
    if count == len(triples):
        raise IndexError("a kernel has found more than it has room for")
    triples[count, 0], triples[count, 1], triples[count, 2] = first, second, third
    return count + 1


@cache
def _digest(module: str) -> str:
    """Of a module's source, and that of all which it imports from this project."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = []
    for parent, names in _IMPORT.findall(source):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    digests = [_digest(name) for name in imported if name in sys.modules]
    return hashlib.sha256("".join([source, *digests]).encode()).hexdigest()
