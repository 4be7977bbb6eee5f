"""Telling glibc when to give freed memory back. Other C libraries do so unasked, and have neither call."""

import ctypes
from functools import lru_cache

MANY_NODES = 20_000
_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def prepare_heap() -> None:
    """By default each thread has its own."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)
    fit_heap(0)


def fit_heap(nodes: int) -> None:
    """Keeping large blocks spares each fetch its page faults, but also keeps every table that a site outgrows."""
    _keep_large_blocks(0 < nodes < MANY_NODES)  # with none so far, any number may come


def trim_heap() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)


@lru_cache(maxsize=1)  # so that only a change acts
def _keep_large_blocks(keep: bool) -> None:
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, (32 if keep else 2) << 20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, (128 if keep else 16) << 20)
        _LIBC.malloc_trim(0)
