"""Writing debug information: the commands emit and pack."""

from __future__ import annotations

import json
import marshal
import operator
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union, overload

from . import _library
from ._arguments import BYTES, Bytes, Path, Source, flags, operand, to_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Description = Union[Mapping[str, Any], str, Bytes]


class _LayoutOptions(TypedDict, total=False):
    keep: bool | None
    type: Literal["exec", "rel"] | None
    base: int | Mapping[str, int] | None  # by kernel; the key "" stands for the code as a whole
    program_header: Literal["code", "file", "none"] | None
    compress: Literal["zlib", "zstd", "none"] | None
    build_id: bool | None


class Options(_LayoutOptions, total=False):
    """The flags of emit, with "_" for "-". None is the same as leaving one out."""

    dwarf: Literal[4, 5] | None
    lines_only: bool | None
    prefix_map: Mapping[str, str] | None  # from old to new; the last match wins
    files_in: Path | None  # what paths are relative to, if not the working directory


class PackOptions(_LayoutOptions, total=False):
    """The flags of pack that name no file."""

    debug_dir: Path | Sequence[Path] | None
    kernel: str | None
    machine: str | None
    strip_debug: bool | None


@overload
def emit(description: _Description, attach: Bytes | None = None, **options: Unpack[Options]) -> bytes: ...
@overload
def emit(description: _Description, attach: str, **options: Unpack[Options]) -> str: ...


def emit(description: _Description, attach: Bytes | str | None = None, **options: Unpack[Options]) -> bytes | str:
    """Returns a debug ELF, or a copy of attach with the debug information added.

    description is a dict or its JSON text. In a dict, "code", "visa_debug" and
    "spirv" may be bytes. attach is a binary, or PTX or assembly text; a str gives a str.
    """
    given, arguments = None if attach is None else to_bytes(attach), flags("emit", Options.__annotations__, options)
    data = None
    if isinstance(description, dict):
        # Marshalling takes a sixth of the time of JSON, but serves only for plain values, and cannot place a fault.
        try:
            data = _library.emit(marshal.dumps(description, 4), given, arguments, is_marshalled=True)
        except ValueError:
            pass
    if data is None:
        data = _library.emit(_json(description), given, arguments)
    return data.decode(errors="surrogateescape") if isinstance(attach, str) else data


def pack(
    binary: Source,
    *,
    debug: Source | Sequence[Source] | None = None,
    map: Mapping[str, Any] | Source | None = None,
    **options: Unpack[PackOptions],
) -> bytes:
    """Returns a copy of an ELF file that is repackaged, stripped, or given the debug information of other files.

    With map, binary is the one file in debug with its code rewritten. map is a dict, its JSON text or a path.
    """
    inputs: dict[bytes, bytes] = {}
    arguments = flags("pack", PackOptions.__annotations__, options)
    files = [] if debug is None else [debug] if isinstance(debug, (str, os.PathLike, *BYTES)) else debug
    for number, file in enumerate(files, 1):
        arguments.append(b"--debug=" + operand(file, b"<debug %d>" % number, inputs))
    if isinstance(map, Mapping) or isinstance(map, str) and map.lstrip().startswith("{"):
        map = _json(map)
    if map is not None:
        arguments.append(b"--map=" + operand(map, b"<map>", inputs))
    return _library.call(b"pack", [*arguments, b"--", operand(binary, b"-", inputs)], inputs)


def _json(value: _Description) -> bytes:
    try:
        return to_bytes(value if isinstance(value, (str, *BYTES)) else _encoder.encode(value))
    except RecursionError:
        raise _library.Error("the description holds itself, or is nested too deeply") from None


def _to_json(value: object) -> object:
    """Stands in for a value that JSON has no form for."""
    if isinstance(value, BYTES):
        return {"hex": value.hex()}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__index__"):  # such as NumPy's integers
        return operator.index(value)
    raise TypeError(f"a description cannot hold a value of type {type(value).__name__}")


# Looking for cycles would take a quarter of the time. One ends in a RecursionError instead.
_encoder = json.JSONEncoder(separators=(",", ":"), default=_to_json, check_circular=False)
