"""Builds the wheel and the sdist, as PEP 517 and PEP 660 ask, with only Go, a C compiler and the standard library."""

from __future__ import annotations

import base64
import gzip
import hashlib
import io
import os
import re
import shutil
import struct
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

VERSION = "0.2.0"
METADATA = f"""\
Metadata-Version: 2.2
Name: dwarfgen
Version: {VERSION}
Summary: Source-level debug information for GPU kernels
License: MIT
Requires-Python: >=3.9
Classifier: Typing :: Typed
"""

REPOSITORY = Path(__file__).resolve().parent.parent
PACKAGE = REPOSITORY / "python" / "src" / "dwarfgen"
LIBRARY = "libdwarfgen.so"
# The tag "wheel" makes the command a C library too. The other two keep glibc's name services out of it.
GO_PACKAGE = ["-tags=wheel,netgo,osusergo", "./cmd/dwarfgen"]


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    library = build_library()
    files = {f"dwarfgen/{path.name}": path.read_bytes() for path in package_files()}
    return write_wheel(wheel_directory, {**files, f"dwarfgen/{LIBRARY}": library}, platform_tag(library))


def build_editable(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    library = build_library()
    (PACKAGE / LIBRARY).unlink(missing_ok=True)  # a running process may have it mapped
    (PACKAGE / LIBRARY).write_bytes(library)
    return write_wheel(wheel_directory, {"dwarfgen.pth": os.fsencode(PACKAGE.parent) + b"\n"}, platform_tag(library))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs what a wheel is built from, laid out as in the repository."""
    paths = {*go_files(), *package_files(), Path(__file__).resolve()}
    paths |= {REPOSITORY / name for name in ("LICENSE", "go.mod", "go.sum", "cmd/libdwarfgen/dwarfgen.h", "python/pyproject.toml")}
    files = {path.relative_to(REPOSITORY).as_posix(): path.read_bytes() for path in sorted(paths)}
    files["pyproject.toml"] = files["python/pyproject.toml"].replace(b'["."]', b'["python"]')
    files["PKG-INFO"] = METADATA.encode()

    name = f"dwarfgen-{VERSION}.tar.gz"
    with gzip.GzipFile(Path(sdist_directory, name), "wb", mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(f"dwarfgen-{VERSION}/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return name


def package_files() -> list[Path]:
    return sorted([*PACKAGE.glob("*.py"), PACKAGE / "py.typed"])


def go_files() -> list[Path]:
    """Returns the sources of the library's own packages, for every system, with the files that they embed."""
    kinds = ("GoFiles", "CgoFiles", "CFiles", "HFiles", "SFiles", "EmbedFiles", "IgnoredGoFiles", "IgnoredOtherFiles")
    each = "".join("{{range ." + kind + "}}{{$.Dir}}/{{.}}\n{{end}}" for kind in kinds)
    listing = go("list", "-buildvcs=false", "-deps", "-f", "{{if and .Module .Module.Main}}" + each + "{{end}}", *GO_PACKAGE)
    return [Path(line).resolve() for line in listing.splitlines() if line and not line.endswith("_test.go")]


def build_library() -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, LIBRARY)
        linking = f"-ldflags=-s -X main.wheelVersion={VERSION}"
        go("build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", linking, "-o", str(library), *GO_PACKAGE)
        return library.read_bytes()


def go(*arguments: str) -> str:
    if not shutil.which("go"):
        raise SystemExit("dwarfgen: building from source needs Go and a C compiler, and go is not on PATH")
    return subprocess.check_output(["go", *arguments], cwd=REPOSITORY, env={**os.environ, "CGO_ENABLED": "1"}, text=True)


def platform_tag(library: bytes) -> str:
    """Returns the oldest manylinux that the library runs on. If it needs more than glibc, the tag is for this system only."""
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    names = dynamic_names(library)
    needed = {name for name in names if re.search(r"\.so(\.|$)", name) and not name.startswith("ld-linux")}
    if "libc.so.6" not in needed or not needed <= {"libc.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2", "libgcc_s.so.1"}:
        return platform
    minors = [17]  # the oldest that installers know for every processor
    for name in names:
        if version := re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", name):
            minors.append(int(version[1]))
        elif name == "GLIBC_ABI_DT_RELR":
            minors.append(36)
        elif name.startswith("GLIBC_"):
            return platform
    return platform.replace("linux", f"manylinux_2_{max(minors)}", 1)


def dynamic_names(library: bytes) -> list[str]:
    """Returns the dynamic string table of a little-endian ELF64 file. It has the libraries and symbol versions that are needed."""
    if not library.startswith(b"\x7fELF\x02\x01"):
        return []
    table, size, count = struct.unpack_from("<Q10xHH", library, 0x28)
    # Of each section: its type, offset, size and link.
    sections = [struct.unpack_from("<4xI16xQQI", library, table + i * size) for i in range(count)]
    sht_dynamic = 6
    _, offset, size, _ = next(sections[link] for kind, _, _, link in sections if kind == sht_dynamic)
    return library[offset : offset + size].decode().split("\0")


def write_wheel(directory: str, contents: dict[str, bytes], platform: str) -> str:
    # The library is loaded with ctypes, so one wheel serves every version of Python.
    tag = f"py3-none-{platform}"
    info = f"dwarfgen-{VERSION}.dist-info"
    files = {
        **contents,
        f"{info}/LICENSE": (REPOSITORY / "LICENSE").read_bytes(),
        f"{info}/METADATA": METADATA.encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: dwarfgen\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
        f"{info}/entry_points.txt": b"[console_scripts]\ndwarfgen = dwarfgen.__main__:main\n",
    }
    record = "".join(f"{path},sha256={digest(data)},{len(data)}\n" for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"dwarfgen-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(Path(directory, name), "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)  # with a fixed date
            entry.external_attr = 0o100644 << 16  # a regular file that all may read
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
