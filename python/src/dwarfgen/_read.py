"""Reading debug information: the commands explain, lookup, verify and list."""

from __future__ import annotations

import itertools
import json
import operator
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex, TypedDict, Union

from . import _library
from ._arguments import BYTES, Path, Source, flags, operand, to_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .results import Answer, Group, Image, Report

_Query = Union[str, SupportsIndex]


class ListOptions(TypedDict, total=False):
    """The flags that choose among a file's GPU images. As for all options, "_" stands for "-", and None for leaving one out."""

    arch: str | None
    image: int | None


class _ImageOptions(ListOptions, total=False):
    debug_dir: Path | Sequence[Path] | None


class VerifyOptions(_ImageOptions, total=False):
    """The flags of verify."""

    allow: str | Sequence[str] | None


class LookupOptions(_ImageOptions, total=False):
    """The flags of lookup."""

    demangle: bool | None
    load_bias: int | None
    address_mask: int | None


class ExplainOptions(LookupOptions, total=False):
    """The flags of explain."""

    wave: int | None
    block: int | Sequence[int] | None
    thread: int | Sequence[int] | None
    lane: int | Sequence[int] | None
    kernel: str | None
    processor: str | None
    record: Mapping[str, int] | None
    traps: Literal["current", "2018"] | None


def explain(dump: Source, binary: Source | None = None, **options: Unpack[ExplainOptions]) -> list[Group]:
    """Returns each group of like waves in a crash dump, those that faulted first.

    dump may also be a folder of one job's dumps, or a snapshot. binary has the debug
    information for a snapshot, and for AMD code that is not where its dump says.
    """
    inputs: dict[bytes, bytes] = {}
    operands = [] if binary is None else [operand(binary, b"binary", inputs)]
    operands.append(operand(dump, b"-", inputs))
    return _objects(_library.call(b"explain", [*flags("explain", ExplainOptions.__annotations__, options), b"--", *operands], inputs))


def list_images(binary: Source, **options: Unpack[ListOptions]) -> list[Image]:
    """Returns the GPU images in a binary, a fat binary, an archive or a host file."""
    return _objects(_library.call(b"list", *_on_file(binary, flags("list_images", ListOptions.__annotations__, options))))


def verify(binary: Source, **options: Unpack[VerifyOptions]) -> Report:
    """Checks a file's debug information. Its faults raise nothing: the report counts them, as "errors" and "warnings"."""
    report: Report = json.loads(_library.call(b"verify", *_on_file(binary, flags("verify", VerifyOptions.__annotations__, options))))
    return report


def lookup(binary: Source, queries: Iterable[_Query], **options: Unpack[LookupOptions]) -> list[Answer]:
    """Returns an answer to each query: an address, "KERNEL+OFFSET", "FILE:LINE" or a function's name.

    A query that fails raises nothing: its answer has the key "error". To ask many times, use Binary.
    """
    arguments, inputs = _on_file(binary, flags("lookup", LookupOptions.__annotations__, options))
    texts = _texts(queries)
    return _answers(texts, _library.call(b"lookup", arguments, {**inputs, b"queries": _lines(texts)}))


class Binary:
    """A binary that stays open for lookups, until it is closed or dropped. Threads may share it, and a forked child may use it."""

    _numbers = itertools.count()

    def __init__(self, binary: Source, **options: Unpack[LookupOptions]) -> None:
        if isinstance(binary, (str, os.PathLike)) and "://" not in os.fspath(binary):
            binary = os.path.join(os.getcwd(), binary)  # a forked child opens it again
        name = b"python-%d" % next(self._numbers)
        self._arguments, self._inputs = _on_file(binary, [b"--session=" + name, *flags("Binary", LookupOptions.__annotations__, options)])
        self._close = weakref.finalize(self, _library.call, b"close", [name], {})
        self._close.atexit = False
        _library.call(b"lookup", self._arguments, self._inputs)

    def lookup(self, queries: Iterable[_Query]) -> list[Answer]:
        """Answers as the function lookup does. A batch is much faster than one query at a time."""
        if not self._close.alive:
            raise _library.Error("the binary is closed")
        texts = _texts(queries)
        return _answers(texts, _library.call(b"lookup", self._arguments, {**self._inputs, b"queries": _lines(texts)}))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Binary:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _on_file(binary: Source, arguments: list[bytes]) -> tuple[list[bytes], dict[bytes, bytes]]:
    inputs: dict[bytes, bytes] = {}
    return [*arguments, b"--", operand(binary, b"-", inputs)], inputs


def _objects(lines: bytes) -> list[Any]:
    objects: list[Any] = json.loads(b"[%s]" % lines.rstrip().replace(b"\n", b","))
    return objects


def _texts(queries: Iterable[_Query]) -> list[str]:
    if isinstance(queries, (str, *BYTES)):
        raise TypeError(f"queries must be a list of them, not {type(queries).__name__}")
    return [query if isinstance(query, str) else hex(query) for query in queries]


def _lines(texts: list[str]) -> bytes:
    lines = to_bytes("\n".join(texts))
    if lines.count(b"\n") > max(len(texts) - 1, 0) or not all(map(str.strip, texts)):
        raise _library.Error("a query is empty, or has more than one line")
    return lines


def _answers(texts: list[str], lines: bytes) -> list[Answer]:
    return _objects(lines)
