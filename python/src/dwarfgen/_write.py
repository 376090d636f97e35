"""Writing debug information: the commands emit and pack."""

from __future__ import annotations

import json
import marshal
import operator
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Union, overload

from . import _library
from ._arguments import BYTES, Bytes, Path, Source, flags, is_bytes, items, operand, to_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

_File = Union[Bytes, "os.PathLike[str]"]
_Description = Union[Mapping[str, Any], str, _File]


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
def emit(description: _Description, attach: _File | None = None, **options: Unpack[Options]) -> bytes: ...
@overload
def emit(description: _Description, attach: str, **options: Unpack[Options]) -> str: ...


def emit(description: _Description, attach: _File | str | None = None, **options: Unpack[Options]) -> bytes | str:
    """Returns a debug ELF, or a copy of attach with the debug information added.

    description is a dict or its JSON text. In a dict, "code", "visa_debug" and
    "spirv" may be bytes. attach is a binary, or PTX or assembly text; a str gives a str.
    Since a str is text here, name a file with a pathlib.Path.
    """
    if not isinstance(description, dict) and isinstance(description, os.PathLike):
        if options.get("files_in") is None:
            options["files_in"] = os.path.dirname(description)
        description = _contents(description)
    given, arguments = None if attach is None else _contents(attach), flags("emit", Options.__annotations__, options)
    data = None
    if isinstance(description, dict):
        # Marshalling takes a sixth of the time of JSON, but serves only for plain values, and cannot place a fault.
        try:
            data = _library.emit(marshal.dumps(description, 4), given, arguments, is_marshalled=True)
        except ValueError:
            pass
    if data is None:
        try:
            data = _library.emit(_json(description), given, arguments)
        except _library.Error as error:
            if isinstance(description, Mapping):  # whose JSON the caller never saw
                error.args = (re.sub(r"^line 1, column \d+: ", "", str(error)),)
            raise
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
    for number, file in enumerate([] if debug is None else items(debug), 1):
        arguments.append(b"--debug=" + operand(file, b"<debug %d>" % number, inputs))
    if isinstance(map, Mapping) or isinstance(map, str) and map.lstrip().startswith("{"):
        map = _json(map)
    if map is not None:
        arguments.append(b"--map=" + operand(map, b"<map>", inputs))
    return _library.call(b"pack", [*arguments, b"--", operand(binary, b"-", inputs)], inputs)


def _contents(value: _File | str) -> bytes:
    if isinstance(value, (str, *BYTES)) or not isinstance(value, os.PathLike):
        return to_bytes(value)
    try:
        with open(value, "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise _library.Error(str(error)) from None


def _json(value: Any) -> bytes:
    try:
        return to_bytes(value if isinstance(value, str) or is_bytes(value) else _encoder.encode(value))
    except RecursionError:
        raise _library.Error("the description holds itself, or is nested too deeply") from None


def _to_json(value: Any) -> object:
    """Stands in for a value that JSON has no form for."""
    if isinstance(value, BYTES) or is_bytes(value):
        return {"hex": memoryview(value).hex()}
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays have it, and so do its scalars
        return value.tolist()
    if isinstance(value, Sequence):
        return list(value)
    if hasattr(value, "__index__"):
        return operator.index(value)
    raise TypeError(f"a description cannot hold a value of type {type(value).__name__}")


# Looking for cycles would take a quarter of the time. One ends in a RecursionError instead.
_encoder = json.JSONEncoder(separators=(",", ":"), default=_to_json, check_circular=False)
