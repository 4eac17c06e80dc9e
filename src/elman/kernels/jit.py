"""How every Numba function of the package is compiled and cached."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])
Fields = TypeVar("Fields", bound=tuple[Any, ...])
StaticSize = tuple[int, ...]

# Numba's cache watches only a kernel's own file, but kernels inline code and constants from others.
# This file is among those hashed, so a change of the compile options also invalidates the cache.
_INLINED_SOURCES = ("kernels", "preprocessing", "limits.py")
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def _hash_sources(source: Traversable) -> int:
    if source.is_file():
        return zlib.crc32(source.read_bytes())
    modules = (child for child in source.iterdir() if child.name.endswith(".py"))
    return sum(map(_hash_sources, modules))


@cache
def _compute_stamp(module_directory: str) -> int:
    """Hash the shared sources and those in `module_directory`, given relative to the package."""
    paths = {*_INLINED_SOURCES, module_directory}
    return sum(_hash_sources(files("elman").joinpath(*path.split("/"))) for path in paths) % 2**32


class _CheckedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Numba's cache files, with a corrupt or stale entry treated as a cache miss.

    Each entry has a checksum, because LLVM aborts the process on corrupt object code. It also
    repeats its key: Numba writes the index first, so after a failed write the index can refer
    to the data file of another signature or source version.
    """

    def save(self, key: object, data: object) -> None:
        payload = dumps(data)
        super().save(key, ((self._source_stamp, self._version, key), zlib.crc32(payload), payload))

    def load(self, key: object) -> object:
        with contextlib.suppress(Exception):  # no entry, or any error from unpickling corrupt data
            identity, checksum, payload = super().load(key)
            is_current = identity == (self._source_stamp, self._version, key)
            if is_current and checksum == zlib.crc32(payload):
                return pickle.loads(payload)
        return None

    def _load_index(self) -> dict[object, str]:
        try:
            return dict(super()._load_index())
        except Exception:  # the next `save` replaces the corrupt index
            return {}


class _BestEffortCache(FunctionCache):  # type: ignore[misc]
    """A kernel cache whose read and write failures cost only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedCacheFile(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, signature: object, context: object) -> object:
        # Numba would first import all its implementations, and SciPy, which cached code never uses.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: object, result: object) -> None:
        with contextlib.suppress(OSError, ValueError):  # a full disk, or a corrupt file name
            super().save_overload(signature, result)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk if a directory is writable."""
    package, *directories = function.__module__.split(".")[:-1] or [""]
    module_directory = "/".join(directories) if package == "elman" else "kernels"
    function.__qualname__ += f"_{_compute_stamp(module_directory):08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba finds no cache directory: compile in every process.
    with contextlib.suppress(RuntimeError, OSError, ValueError):
        compiled._cache = _BestEffortCache(function)
    return cast(Function, compiled)


def allocation_free_kernel(function: Function) -> Function:
    """`kernel` for a function that creates no array, without Numba's atomic reference counts."""
    compiled: Any = kernel(function)
    compiled.targetoptions["_nrt"] = False
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that creates no array. LLVM inlines it."""
    compile_function = numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)
    return cast(Function, compile_function(function))


def inlined(function: Function) -> Function:
    """Mark a function that Numba inlines into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def drop_field_names(fields: Fields) -> Fields:
    """Return a NamedTuple as a plain tuple, for a kernel that only unpacks it.

    Numba inspects the field names on every call, which takes about a microsecond per tuple.
    """
    return cast(Fields, tuple(fields))


def make_static_size(size: int) -> StaticSize:
    """Encode `size` as a tuple's length, which is a compile-time constant in a kernel."""
    return (0,) * size
