"""Turns Python's values into the library's arguments, and refuses those of the wrong type."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Union

from ._library import Error

Bytes = Union[bytes, bytearray, memoryview]
Path = Union[str, "os.PathLike[str]"]
Source = Union[Path, Bytes]
BYTES = (bytes, bytearray, memoryview)


def to_bytes(value: Bytes | str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    # Whatever could change is copied, since other threads run during a call.
    return value if isinstance(value, bytes) else memoryview(value).tobytes()


def operand(source: Source, name: bytes, inputs: dict[bytes, bytes]) -> bytes:
    """Returns the argument for a path. Bytes are added to inputs under the name, which is then their argument."""
    if isinstance(source, (str, os.PathLike)):
        path = _argument("a path", os.fsdecode(source))
        return b"./" + path if path in (b"-", b"queries") or path.startswith(b"<") else path  # which could be the name of an input
    inputs[name] = to_bytes(source)
    return name


def flags(function: str, allowed: Iterable[str], options: Mapping[str, object]) -> list[bytes]:
    """Returns the flags for a function's keywords. None is the same as leaving one out."""
    arguments = []
    for name, value in options.items():
        if name not in allowed:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
        if value is not None:
            try:
                spelled = _SPELLINGS[name]("--" + name.replace("_", "-"), value)
            except TypeError as error:
                raise TypeError(f"{function}() argument {name!r}: {error}") from None
            arguments += [_argument(name, flag) for flag in spelled]
    return arguments


def _argument(what: str, text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{what} holds a NUL")
    return to_bytes(text)


def _checked(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"want {what}, not {type(value).__name__}")
    return value


def _index(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError("want an int, not bool")
    return operator.index(value)


def _switch(flag: str, value: object) -> list[str]:
    return [flag] if _checked(value, bool, "a bool") else []


def _integer(flag: str, value: object) -> list[str]:
    return [f"{flag}={_index(value)}"]


def _word(flag: str, value: object) -> list[str]:
    return [f"{flag}={_checked(value, str, 'a str')}"]


def _path(flag: str, value: Any) -> list[str]:
    return _word(flag, os.fspath(value))


def _coordinates(flag: str, value: Any) -> list[str]:
    numbers = value if isinstance(value, (tuple, list)) else [value]
    return [f"{flag}={','.join(str(_index(number)) for number in numbers)}"]


def _counts(flag: str, value: object) -> list[str]:
    return [f"{flag}={_checked(key, str, 'str keys')}={_index(count)}" for key, count in _checked(value, Mapping, "a dict").items()]


def _bases(flag: str, value: object) -> list[str]:
    bases = value if isinstance(value, Mapping) else {"": value}
    return [f"{flag}={kernel + '=' if _checked(kernel, str, 'str keys') else ''}{_index(base)}" for kernel, base in bases.items()]


def _prefixes(flag: str, value: object) -> list[str]:
    pairs = _checked(value, Mapping, "a dict").items()
    return [each for old, new in pairs for each in _path("--prefix-old", old) + _path("--prefix-new", new)]


_Spelling = Callable[[str, Any], list[str]]


def _repeated(spell: _Spelling) -> _Spelling:
    """Takes one value, or a collection of them."""
    return lambda flag, value: [
        each for item in (value if isinstance(value, (list, tuple, set, frozenset, range)) else [value]) for each in spell(flag, item)
    ]


_SPELLINGS: dict[str, _Spelling] = {
    **dict.fromkeys(("lines_only", "keep", "build_id", "strip_debug", "demangle"), _switch),
    **dict.fromkeys(("dwarf", "image", "wave", "load_bias", "address_mask"), _integer),
    **dict.fromkeys(("type", "program_header", "compress", "arch", "kernel", "machine", "processor", "traps"), _word),
    **dict.fromkeys(("block", "thread"), _coordinates),
    "allow": _repeated(_word),
    "base": _bases,
    "debug_dir": _repeated(_path),
    "files_in": _path,
    "lane": _repeated(_integer),
    "prefix_map": _prefixes,
    "record": _counts,
}
