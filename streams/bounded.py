"""Workers and consoles run for months, so whatever they collect has a limit."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def remember(store: dict[K, V], key: K, value: V, limit: int) -> None:
    """Store a value as the newest, and forget the oldest past the limit.

    >>> store = {"a": 1, "b": 2}
    >>> remember(store, "a", 3, limit=2); remember(store, "c", 4, limit=2); store
    {'a': 3, 'c': 4}
    """
    store.pop(key, None)
    store[key] = value
    if len(store) > limit:
        del store[next(iter(store))]
