"""Making glibc give freed memory back. Other C libraries do so unasked, and have neither call."""

import ctypes

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def free_large_blocks_at_once() -> None:
    """By default each table that a growing site leaves behind stays in the heap, and each thread has a heap."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 2 << 20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
