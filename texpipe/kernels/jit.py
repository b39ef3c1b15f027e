"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile serially and without the GIL: dask's threads supply the parallelism."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # With no writable cache folder numba refuses; compiling in each process still works.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True)(function)
