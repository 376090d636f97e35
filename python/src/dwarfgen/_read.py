"""Reading debug information: the commands explain, lookup, verify and list."""

from __future__ import annotations

import gc
import itertools
import json
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, SupportsIndex, TypedDict, Union

from . import _library
from ._arguments import BYTES, Path, Source, flags, items, operand, to_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .results import Answer, Frame, Group, Image, Report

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


def explain(dump: Source | Iterable[Source], binary: Source | None = None, **options: Unpack[ExplainOptions]) -> list[Group]:
    """Returns each group of like waves in a crash dump, those that faulted first.

    dump may also be one job's dumps, as a folder or a list, or a snapshot. binary has the debug
    information for a snapshot, and for AMD code that is not where its dump says.
    """
    inputs: dict[bytes, bytes] = {}
    operands = [] if binary is None else [operand(binary, b"<binary>", inputs)]
    dumps = items(dump)
    operands += [operand(each, b"<dump %d>" % number if len(dumps) > 1 else b"-", inputs) for number, each in enumerate(dumps, 1)]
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

    A query that fails raises nothing: its answer has the key "error". Like answers may be
    one object or share their frames, so copy before you change one. To ask many times, use Binary.
    """
    arguments, inputs = _on_file(binary, [b"--packed", *flags("lookup", LookupOptions.__annotations__, options)])
    return _ask(arguments, inputs, queries)


class Binary:
    """A binary that stays open for lookups, until it is closed or dropped. Threads may share it, and a forked child may use it."""

    _numbers = itertools.count()

    def __init__(self, binary: Source, **options: Unpack[LookupOptions]) -> None:
        # A forked child opens the binary again, so its paths must not depend on the working directory.
        self._path = None
        if isinstance(binary, (str, os.PathLike)) and "://" not in os.fspath(binary):
            self._path = binary = _absolute(binary)
        if options.get("debug_dir") is not None:
            options["debug_dir"] = list(map(_absolute, items(options["debug_dir"])))
        self._name = name = b"python-%d" % next(self._numbers)
        arguments = [b"--packed", b"--session=" + name, *flags("Binary", LookupOptions.__annotations__, options)]
        self._arguments, self._inputs = _on_file(binary, arguments)
        self._process, self._version = os.getpid(), _version(self._path)
        self._close = weakref.finalize(self, _library.call, b"close", [name], {})
        _library.call(b"lookup", self._arguments, self._inputs)

    def lookup(self, queries: Iterable[_Query]) -> list[Answer]:
        """Answers as the function lookup does. A batch is much faster than one query at a time."""
        if not self._close.alive:
            raise _library.Error("the binary is closed")
        if self._process != os.getpid():
            if _version(self._path) != self._version:
                raise _library.Error(f"{self._path} has changed or gone since it was opened, so a forked child cannot open it again")
            _library.call(b"lookup", self._arguments, self._inputs)
            self._process = os.getpid()
        try:
            return _ask(self._arguments, self._inputs, queries)
        finally:
            if not self._close.alive:  # another thread closed it, and this call may have opened it again
                _library.call(b"close", [self._name], {})

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Binary:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an open Binary cannot be pickled or copied: open another")


def _absolute(path: Path) -> str:
    path = os.fspath(path)
    return os.path.join(os.getcwd(), path) if path and not os.path.isabs(path) else path


def _version(path: str | None) -> tuple[int, ...] | None:
    """Returns what tells a file from a later one at the same path."""
    try:
        status = os.stat(path or "")
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _on_file(binary: Source, arguments: list[bytes]) -> tuple[list[bytes], dict[bytes, bytes]]:
    inputs: dict[bytes, bytes] = {}
    return [*arguments, b"--", operand(binary, b"-", inputs)], inputs


def _objects(lines: bytes) -> list[Any]:
    objects: list[Any] = json.loads(b"[%s]" % lines.rstrip().replace(b"\n", b","))
    return objects


def _ask(arguments: list[bytes], inputs: dict[bytes, bytes], queries: Iterable[_Query]) -> list[Answer]:
    if isinstance(queries, (str, *BYTES)):
        raise TypeError(f"queries must be a list of them, not {type(queries).__name__}")
    every = list(queries)
    # A profiler's samples repeat. Asking once for each pays only if most do, as the first few show.
    first = every[:4096]
    asked = list(set(every)) if len(set(first)) < 0.95 * len(first) else every
    texts = _texts(asked)
    answers = _answers(texts, _library.call(b"lookup", arguments, {**inputs, b"queries": to_bytes("\n".join(texts))}, depth=2))
    return answers if asked is every else list(map(dict(zip(asked, answers)).__getitem__, every))


def _texts(queries: list[Any]) -> list[str]:
    try:
        return list(map(hex, queries))
    except TypeError:  # not all are addresses
        texts = [query.strip() if isinstance(query, str) else hex(query) for query in queries]
    if not all(text and "\n" not in text for text in texts):
        raise _library.Error("a query is empty, or has more than one line")
    return texts


def _answers(texts: list[str], packed: bytes) -> list[Answer]:
    """Unpacks what cmd/internal/library/packed.go describes."""
    chain_count, frame_count = memoryview(packed)[:8].cast("I")
    first_end = 2 + len(texts)
    first_frame = first_end + chain_count
    size = 4 * (first_frame + 5 * frame_count)
    numbers = memoryview(packed)[:size].cast("I")
    names, others = json.loads(packed[size:])
    chain_of, ends = numbers[2:first_end], numbers[first_end:first_frame]
    functions, files, lines, columns, linkage_names = (numbers[first_frame + i :: 5] for i in range(5))
    # The collector would walk the new objects many times over, and none of them is garbage.
    pauses_collector = len(texts) > 1000 and gc.isenabled()
    try:
        if pauses_collector:
            gc.disable()
        frames: list[Frame] = [
            {"function": names[function], "file": names[file], "line": line, "column": column}
            for function, file, line, column in zip(functions, files, lines, columns)
        ]
        for frame, name in zip(itertools.compress(frames, linkage_names), filter(None, linkage_names)):
            frame["linkage_name"] = names[name]
        chains = [frames[start:end] for start, end in zip(itertools.chain([0], ends), ends)]
        answers: list[Answer] = [{"query": text, "frames": chains[chain]} for text, chain in zip(texts, chain_of)]
    finally:
        if pauses_collector:
            gc.enable()
    for index, answer in others:
        answers[index] = answer
    return answers
