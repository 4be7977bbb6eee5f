"""How loops over readings are compiled. The first run after an install waits for it, so it is kept cheap.

A `kernel` is called from Python, and is kept on disk. A `helper` is compiled as a part of the kernels that call it,
and is plain Python anywhere else.

In both, write loops over elements. Numba takes seconds to compile one `np.where`, `max()` of an array or assignment
of an array to a slice, and `inline="always"` makes it type one huge function.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F, error_model: str = "python") -> F:
    options: dict[str, Any] = {"no_cfunc_wrapper": True, "error_model": error_model}  # Numba's stubs lack the first
    return cast(F, njit(cache=True, **options)(function))


def unchecked_kernel(function: F) -> F:
    """In it and its helpers a division by zero gives infinity or NaN, as in numpy."""
    return kernel(function, error_model="numpy")


def helper(function: F) -> F:
    return register_jitable(no_cfunc_wrapper=True)(function)
