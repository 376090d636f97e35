"""The calls of dwarfgen.h."""

from __future__ import annotations

import ctypes
import functools
import itertools
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    error: str | None
    data: bytes
    warnings: list[str]


class _CResult(ctypes.Structure):
    _fields_ = (
        ("error", ctypes.c_char_p),
        ("data", ctypes.POINTER(ctypes.c_char)),
        ("size", ctypes.c_size_t),
        ("warnings", ctypes.POINTER(ctypes.c_char_p)),
    )


@functools.cache
def _load() -> ctypes.CDLL:
    """Loads the library at the first call, so that an import starts no threads."""
    library = ctypes.CDLL(str(Path(__file__).with_name("libdwarfgen.so")))
    buffer = (ctypes.c_char_p, ctypes.c_size_t)
    library.dwarfgen_emit.argtypes = (*buffer, *buffer, ctypes.POINTER(ctypes.c_char_p))
    library.dwarfgen_emit.restype = ctypes.POINTER(_CResult)
    library.dwarfgen_free.argtypes = (ctypes.POINTER(_CResult),)
    library.dwarfgen_free.restype = None
    return library


def emit(description: bytes, attach: bytes | None, flags: list[bytes]) -> Result:
    """Calls dwarfgen_emit, for which ctypes releases the interpreter lock."""
    library = _load()
    options = (ctypes.c_char_p * (len(flags) + 1))(*flags) if flags else None
    pointer = library.dwarfgen_emit(description, len(description), attach, len(attach or b""), options)
    if not pointer:
        raise MemoryError
    try:
        result = pointer.contents
        if result.error is not None:
            return Result(_text(result.error), b"", [])
        warnings = [_text(warning) for warning in itertools.takewhile(bool, result.warnings)]
        return Result(None, result.data[: result.size], warnings)
    finally:
        library.dwarfgen_free(pointer)


def _text(message: bytes) -> str:
    return message.decode(errors="backslashreplace")
