"""Source-level debug information for GPU kernels.

emit does what the command ``dwarfgen emit`` does, within this process.
"""

from __future__ import annotations

import json
import operator
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union, overload

from . import _library

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Error", "Options", "Warning", "emit"]

_Bytes = Union[bytes, bytearray, memoryview]
_Description = Union[Mapping[str, Any], str, _Bytes]


class Error(ValueError):
    """A fault in a description, an option or what is attached to."""


class Warning(UserWarning):
    """Something that the output leaves out."""


class Options(TypedDict, total=False):
    """The command's flags, with "_" for "-". None is the same as leaving one out."""

    dwarf: Literal[4, 5] | None
    lines_only: bool | None
    keep: bool | None
    type: Literal["exec", "rel"] | None
    base: int | Mapping[str, int] | None  # by kernel; the key "" stands for the code as a whole
    program_header: Literal["code", "file", "none"] | None
    compress: Literal["zlib", "zstd", "none"] | None
    build_id: bool | None
    prefix_map: Mapping[str, str] | None  # from old to new; the last match wins
    files_in: str | os.PathLike[str] | None  # what paths are relative to, if not the working directory


@overload
def emit(description: _Description, attach: _Bytes | None = None, **options: Unpack[Options]) -> bytes: ...
@overload
def emit(description: _Description, attach: str, **options: Unpack[Options]) -> str: ...


def emit(description: _Description, attach: _Bytes | str | None = None, **options: Unpack[Options]) -> bytes | str:
    """Returns a debug ELF, or a copy of attach with the debug information added.

    description is a dict or its JSON text. In a dict, "code", "visa_debug" and
    "spirv" may be bytes. attach is a binary, or PTX or assembly text; a str gives a str.

    Raises Error for bad input, and warns with Warning of what is left out.
    Threads may call it at once, and so may a forked child.
    """
    if not isinstance(description, (str, bytes, bytearray, memoryview)):
        description = _encoder.encode(description)
    result = _library.emit(_bytes(description), None if attach is None else _bytes(attach), _flags(options))
    if result.error is not None:
        raise Error(result.error)
    for message in result.warnings:
        warnings.warn(message, Warning, stacklevel=2)
    return result.data.decode(errors="surrogateescape") if isinstance(attach, str) else result.data


def _bytes(value: _Bytes | str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    # Whatever could change is copied, since other threads run during a call.
    return value if isinstance(value, bytes) else memoryview(value).tobytes()


def _to_json(value: object) -> object:
    """Stands in for a value that JSON has no form for."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"hex": value.hex()}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__index__"):  # such as NumPy's integers
        return operator.index(value)
    raise TypeError(f"a description cannot hold a value of type {type(value).__name__}")


_encoder = json.JSONEncoder(separators=(",", ":"), default=_to_json)


def _flags(options: Mapping[str, object]) -> list[bytes]:
    flags = []
    for name, option in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"emit() got an unexpected keyword argument {name!r}")
        for value in _values(option):
            if "\0" in value:
                raise Error(f"{name} holds a NUL")
            flags.append(_bytes(f"--{name.replace('_', '-')}={value}"))
    return flags


def _values(option: object) -> Iterator[str]:
    """Yields a value for each time that the option's flag is given."""
    if isinstance(option, Mapping):
        for key, value in option.items():
            yield f"{key}={value}" if key else str(value)
    elif isinstance(option, os.PathLike):
        yield os.fsdecode(option)
    elif option is not None:
        yield str(option)
