"""Times an 80-row kernel in process and through the command, then watches memory.

Usage: python python/benchmark.py COMMAND, with the wheel installed, on Linux.
"""

from __future__ import annotations

import json
import resource
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import dwarfgen

ROWS = 80
CODE = bytes(16 * ROWS)


def describe(code: object) -> dict[str, Any]:
    rows = [{"offset": 16 * i, "line": 10 + i // 2, "column": 1 + i % 7} for i in range(ROWS)]
    kernel = {"name": "saxpy", "file": "k.toy", "line": 9, "code": code, "lines": rows}
    return {"version": 1, "target": "nvidia", "processor": "sm_90", "kernels": [kernel]}


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 2**20


def main(command: str) -> None:
    with_bytes = describe(CODE)
    with_hex = describe({"hex": CODE.hex()})

    def call() -> bytes:
        return dwarfgen.emit(with_bytes)

    def start() -> bytes:
        # Pipes spare the command the cost of files.
        return subprocess.check_output([command, "emit", "-", "-o", "-"], input=json.dumps(with_hex).encode())

    if call() != start():
        sys.exit("the library and the command differ")
    # The two take turns, so that a busy machine slows both.
    rounds = [(timeit.timeit(call, number=200) / 200, timeit.timeit(start, number=10) / 10) for _ in range(21)]
    library, process = (statistics.median(seconds) for seconds in zip(*rounds))
    print(f"in process {library * 1e6:.0f} us, command {process * 1e6:.0f} us: {process / library:.1f} times as fast")

    for calls in range(20_000, 100_001, 20_000):
        timeit.timeit(call, number=20_000)
        print(f"after {calls} more calls: {resident_mib():.1f} MiB resident")


if __name__ == "__main__":
    main(sys.argv[1])
