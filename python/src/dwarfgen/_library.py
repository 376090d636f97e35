"""The calls of dwarfgen.h."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import warnings
from collections.abc import Mapping, Sequence


class Error(ValueError):
    """A fault in an input or in the value of an option. It has the command's message."""

    __module__ = "dwarfgen"


class Warning(UserWarning):
    """Something that the result leaves out."""

    __module__ = "dwarfgen"


class _Result(ctypes.Structure):
    _fields_ = (
        ("error", ctypes.c_char_p),
        ("data", ctypes.POINTER(ctypes.c_char)),
        ("size", ctypes.c_size_t),
        ("warnings", ctypes.POINTER(ctypes.c_char_p)),
    )


class _Input(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


@functools.cache
def _load() -> ctypes.CDLL:
    """Loads the library at the first call, so that an import starts no threads."""
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libdwarfgen.so"))
    strings, buffer = ctypes.POINTER(ctypes.c_char_p), (ctypes.c_char_p, ctypes.c_size_t)
    library.dwarfgen_emit.argtypes = library.dwarfgenEmitMarshalled.argtypes = (*buffer, *buffer, strings)
    library.dwarfgen_call.argtypes = (ctypes.c_char_p, strings, ctypes.POINTER(_Input), ctypes.c_size_t)
    library.dwarfgen_emit.restype = library.dwarfgenEmitMarshalled.restype = library.dwarfgen_call.restype = ctypes.POINTER(_Result)
    library.dwarfgen_free.argtypes = (ctypes.POINTER(_Result),)
    library.dwarfgen_free.restype = None
    return library


def emit(description: bytes, attach: bytes | None, flags: Sequence[bytes], is_marshalled: bool = False) -> bytes:
    """Calls dwarfgen_emit, for which ctypes releases the interpreter lock."""
    function = _load().dwarfgenEmitMarshalled if is_marshalled else _load().dwarfgen_emit
    return _take(function(description, len(description), attach, len(attach or b""), _strings(flags) if flags else None))


def call(command: bytes, arguments: Sequence[bytes], inputs: Mapping[bytes, bytes], depth: int = 1) -> bytes:
    """Calls dwarfgen_call, likewise. depth counts the package's functions between the user's code and this."""
    array = (_Input * len(inputs))(*(_Input(name, data, len(data)) for name, data in inputs.items()))
    return _take(_load().dwarfgen_call(command, _strings(arguments), array, len(inputs)), depth)


def run_command(arguments: Sequence[bytes]) -> int:
    """Runs the command on this process's streams, and returns its exit status."""
    return int(_load().dwarfgenCommand(len(arguments), _strings(arguments)))


def _strings(strings: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(strings) + 1))(*strings)


def _take(pointer: ctypes._Pointer[_Result], depth: int = 1) -> bytes:
    """Frees a result and returns its data. Its warnings point at the caller of the package's function."""
    if not pointer:
        raise MemoryError
    try:
        result = pointer.contents
        if result.error is not None:
            raise Error(_text(result.error))
        for message in itertools.takewhile(bool, result.warnings):
            warnings.warn(_text(message), Warning, stacklevel=3 + depth)
        data: bytes = result.data[: result.size]
        return data
    finally:
        _load().dwarfgen_free(pointer)


def _text(message: bytes) -> str:
    return message.decode(errors="backslashreplace")
