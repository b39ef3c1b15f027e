"""Lending idle threads to a task, so that one huge image or one split is not left to one core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

# How many threads the current task may use just now. The pipeline sets it.
allowance: ContextVar[Callable[[], int]] = ContextVar("allowance", default=lambda: 1)


def spread(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """`function` of each item, in order. The items must not depend on the number of threads."""
    threads = min(allowance.get()(), len(items)) if len(items) > 1 else 1
    if threads < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
