"""Turns Python's values into the library's arguments, and refuses those of the wrong type."""

from __future__ import annotations

import io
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
    if isinstance(value, bytes):
        return value
    try:
        # Whatever could change is copied, since other threads run during a call.
        return value.encode(errors="surrogateescape") if isinstance(value, str) else memoryview(value).tobytes()
    except UnicodeEncodeError as error:
        raise Error(str(error)) from None
    except TypeError:
        raise TypeError(f"want a path or a bytes-like object, not {type(value).__name__}") from None


def is_bytes(value: Any) -> bool:
    """Reports whether value is a run of bytes, as an mmap or a NumPy array of uint8 is too."""
    try:
        with memoryview(value) as view:
            return view.ndim > 0 and view.itemsize == 1
    except (TypeError, ValueError):
        return False


def items(value: Any) -> list[Any]:
    """Lists one value, or a collection of them. A path, bytes and a dict each count as one."""
    is_one = not isinstance(value, Iterable) or isinstance(value, (str, os.PathLike, Mapping, io.IOBase)) or is_bytes(value)
    return [value] if is_one or getattr(value, "ndim", 1) == 0 else list(value)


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
    return ["=".join((flag, _checked(value, str, "a str")))]  # formatting would give an enum's name, and not its value


def _path(flag: str, value: Any) -> list[str]:
    return _word(flag, os.fspath(value))


def _coordinates(flag: str, value: Any) -> list[str]:
    return [f"{flag}={','.join(str(_index(number)) for number in items(value))}"]


def _counts(flag: str, value: object) -> list[str]:
    return ["=".join((flag, _checked(key, str, "str keys"), str(_index(n)))) for key, n in _checked(value, Mapping, "a dict").items()]


def _bases(flag: str, value: object) -> list[str]:
    bases = value if isinstance(value, Mapping) else {"": value}
    return [f"{flag}={kernel + '=' if _checked(kernel, str, 'str keys') else ''}{_index(base)}" for kernel, base in bases.items()]


def _prefixes(flag: str, value: object) -> list[str]:
    pairs = _checked(value, Mapping, "a dict").items()
    return [each for old, new in pairs for each in _path("--prefix-old", old) + _path("--prefix-new", new)]


_Spelling = Callable[[str, Any], list[str]]


def _repeated(spell: _Spelling) -> _Spelling:
    return lambda flag, value: [each for item in items(value) for each in spell(flag, item)]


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
