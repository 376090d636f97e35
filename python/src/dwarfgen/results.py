"""The types of what the reading functions return. Each is a plain dict, with the keys of the command's JSON.

A class whose name starts with "_" holds the keys that are always there.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class _Frame(TypedDict):
    function: str
    file: str
    line: int
    column: int


class Frame(_Frame, total=False):
    """A function and a position in it."""

    linkage_name: str


class _Stop(TypedDict):
    address: str
    kernel: str
    offset: str
    frames: list[Frame]


class Stop(_Stop, total=False):
    """An address where a breakpoint belongs."""

    image: int


class _Answer(TypedDict):
    query: str
    frames: list[Frame]  # innermost first


class Answer(_Answer, total=False):
    """What lookup found for one query."""

    addresses: list[Stop]  # for a line or a function's name
    space: str
    address: str
    error: str


class Image(TypedDict):
    """A GPU image in a file."""

    image: int
    arch: str
    format: str
    name: str
    size: int
    kernels: list[str]
    lines: bool
    variables: bool


class _Finding(TypedDict):
    severity: Literal["error", "warning"]
    check: str
    place: str
    message: str
    consequence: str


class Finding(_Finding, total=False):
    """A fault that verify found."""

    image: str


class VariableCoverage(TypedDict):
    name: str
    function: str
    line: int
    scope_bytes: int
    bytes_with_location: int


class Coverage(TypedDict):
    code_bytes: int
    bytes_with_line: int
    variables: list[VariableCoverage]


class _ImageReport(TypedDict):
    image: str
    arch: str
    errors: int
    warnings: int


class ImageReport(_ImageReport, total=False):
    coverage: Coverage


class _Report(TypedDict):
    file: str
    errors: int
    warnings: int
    findings: list[Finding]


class Report(_Report, total=False):
    """What verify found in a file."""

    target: str
    processor: str
    allowed: int
    coverage: Coverage
    images: list[ImageReport]


class _Value(TypedDict):
    lane: int | None
    status: Literal["ok", "partial", "unavailable", "optimised out"]
    value: Any
    text: str


class Value(_Value, total=False):
    """A variable's value in one lane."""

    reason: str


class Variable(TypedDict):
    name: str
    type: str
    parameter: bool
    values: list[Value]


class _StackFrame(_Frame):
    pc: str
    inlined: bool
    variables: list[Variable]


class StackFrame(_StackFrame, total=False):
    """A call in a stopped wave."""

    qualified_name: str


class _Threads(TypedDict):
    place: str
    wave_numbers: list[int]


class Threads(_Threads, total=False):
    """Threads that are in one place."""

    threads: int


class _Waiting(TypedDict):
    kind: str


class Waiting(_Waiting, total=False):
    """What lanes wait for."""

    barrier: int
    arrived: int
    expected: int
    exited: int
    elsewhere: list[Threads]
    space: str
    size: int
    address: str
    value: int


class Blocks(TypedDict):
    """Blocks whose threads are in the same places."""

    count: int
    first: list[str]
    places: list[Threads]


class _Stack(TypedDict):
    lanes: list[int]
    frames: list[StackFrame]


class Stack(_Stack, total=False):
    """The calls of some of a wave's lanes, innermost first."""

    incomplete: str
    waiting: Waiting


class _Argument(TypedDict):
    offset: int
    size: int
    hex: str
    text: str


class Argument(_Argument, total=False):
    name: str
    type: str


class _Launch(TypedDict):
    kernel: str
    demangled: str
    arguments: list[Argument]


class Launch(_Launch, total=False):
    grid: list[int]
    block: list[int]
    cluster: list[int]


class _LaneAddress(TypedDict):
    lane: int | None
    address: str


class LaneAddress(_LaneAddress, total=False):
    registers: str


class _Access(TypedDict):
    space: str
    addresses: list[LaneAddress]
    suspects: list[int]


class Access(_Access, total=False):
    """The memory access that faulted."""

    kind: Literal["load", "store", "atomic", "copy"]
    size: int
    instruction: str
    unknown: str
    page: str
    pointers: list[LaneAddress]


class Assertion(TypedDict, total=False):
    text: str
    file: str
    function: str
    line: int


class _Group(Stack):
    target: str
    causes: list[str]
    pc: str
    approximate: bool
    active_lanes: list[int]
    globals: list[Variable]
    notes: list[str]


class Group(_Group, total=False):
    """Waves that stopped in one place for one reason, as explain gives them."""

    processor: str
    amd_causes: list[str]
    unconfirmed_causes: list[str]
    trap_id: int
    kernel: str
    offset: str
    other_stacks: list[Stack]
    waves: int
    wave_numbers: list[int]
    wave_name: str
    block: list[int]
    threads: list[list[int]]
    launch: Launch
    access: Access
    assertion: Assertion
    detail: str
    own_frame: int
    stack_overflow: bool
    blocks: list[Blocks]
    errors: int
    dump: str
    dumps: list[str]
    processes: list[str]
