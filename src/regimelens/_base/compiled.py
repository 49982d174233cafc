"""Compile a kernel on its first use, and keep the machine code for later processes.

Only modules that are loaded on first use may import this one.
"""

import contextlib
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending

Function = TypeVar("Function", bound=Callable[..., Any])

# Its annotations leave out its settings, some options, and how an intrinsic is called.
_njit: Any = numba.njit
config: Any = numba.config
intrinsic: Callable[[Any], Any] = extending.intrinsic


def helper(function: Function) -> Function:
    """Mark a function that only kernels call. It is compiled and cached as part of them."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, _njit(error_model="numpy", **options)(function))


def kernel(function: Function, **options: Any) -> Function:
    """Mark a function that Python calls. It releases the GIL, so threads run it side by side."""
    function.__qualname__ += f"_{_version(Path(function.__code__.co_filename).parent)}"
    compiled = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # Neither the package nor the user's cache folder can be written to.
        chosen = config.CACHE_DIR
        with contextlib.suppress(OSError, RuntimeError):
            config.CACHE_DIR = str(_private_folder())
            compiled.enable_caching()
        config.CACHE_DIR = chosen
    return cast(Function, compiled)


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered into vector instructions. NaN still carries through."""
    return kernel(function, fastmath={"reassoc"})


@cache
def _version(folder: Path) -> str:
    """A kernel's cache is renewed when its own file changes, but not when a helper's does."""
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of bits that are set in an integer."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _private_folder() -> Path:
    """A lasting temporary folder. Code is loaded from it, so no one else may have access."""
    if not hasattr(os, "getuid"):
        raise PermissionError("This system does not say who owns a folder.")
    folder = Path(tempfile.gettempdir(), f"regimelens-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private.")
    return folder
