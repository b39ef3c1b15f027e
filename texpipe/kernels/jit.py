"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from xxhash import xxh32_hexdigest

_SOURCES = xxh32_hexdigest(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
)
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile serially and without the GIL: dask's threads supply the parallelism."""
    # numba's cache goes by this name, and by itself misses a change in an imported helper.
    function.__qualname__ += f"_{_SOURCES}"
    return keep_compiled(numba.njit(nogil=True, **_OPTIONS)(function))


def keep_compiled(function: Any) -> Any:
    # With no writable cache folder numba refuses; compiling in each process still works.
    with suppress(RuntimeError):
        function.enable_caching()
    return function


def helper(function: Callable[..., Any]) -> Any:
    """Compile a small function into its callers, so that its vectors stay in registers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
