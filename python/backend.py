"""Builds the wheel, as PEP 517 asks, with only Go, a C compiler and the standard library."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

VERSION = "0.1.0"
METADATA = f"""\
Metadata-Version: 2.1
Name: dwarfgen
Version: {VERSION}
Summary: Source-level debug information for GPU kernels
License: MIT
Requires-Python: >=3.9
Classifier: Typing :: Typed
"""

REPOSITORY = Path(__file__).resolve().parent.parent
PACKAGE = REPOSITORY / "python" / "src" / "dwarfgen"


class UnsupportedOperation(Exception):
    """Tells a front end to build the wheel directly."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the source is the whole repository: build a wheel in a clone")


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    # The library is loaded with ctypes, so one wheel serves every version of Python.
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    wheel = f"Wheel-Version: 1.0\nGenerator: dwarfgen\nRoot-Is-Purelib: false\nTag: {tag}\n"
    info = f"dwarfgen-{VERSION}.dist-info"
    files = {
        **{f"dwarfgen/{path.name}": path.read_bytes() for path in sorted(PACKAGE.iterdir()) if path.is_file()},
        "dwarfgen/libdwarfgen.so": build_library(),
        f"{info}/LICENSE": (REPOSITORY / "LICENSE").read_bytes(),
        f"{info}/METADATA": METADATA.encode(),
        f"{info}/WHEEL": wheel.encode(),
    }
    record = "".join(f"{path},sha256={digest(data)},{len(data)}\n" for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"dwarfgen-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)  # with a fixed date
            entry.external_attr = 0o100644 << 16  # a regular file that all may read
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_library() -> bytes:
    if not shutil.which("go"):
        raise SystemExit("dwarfgen: building the wheel needs Go and a C compiler, and go is not on PATH")
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "libdwarfgen.so")
        flags = ["-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags=-s"]
        environment = {**os.environ, "CGO_ENABLED": "1"}
        command = ["go", "build", *flags, "-o", str(library), "./cmd/libdwarfgen"]
        subprocess.run(command, cwd=REPOSITORY, env=environment, check=True)
        return library.read_bytes()


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
