"""Times an 80-row kernel and 100,000 lookups, in process and through the command, then watches memory.

Usage: python python/benchmark.py COMMAND, with the wheel installed, on Linux.
"""

from __future__ import annotations

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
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


def processor_seconds(work: Callable[[], object]) -> float:
    """Counts this process's threads and its children."""

    def now() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    start = now()
    result = work()
    seconds = now() - start
    del result
    return seconds


def compare_lookups(command: str, kernels: int) -> None:
    """Asks for random instructions of kernels that have 1,000 rows each."""
    rows = [{"offset": 4 * i, "line": 1 + 7 * i % 900, "column": i % 40} for i in range(1000)]
    each = [{"name": f"k{i}", "file": f"/src/kernels/k{i % 50}.toy", "line": 1, "code": bytes(4000), "lines": rows} for i in range(kernels)]
    addresses = random.Random(1).choices(range(0, 4000 * kernels, 4), k=100_000)
    text = "".join(f"{address:#x}\n" for address in addresses).encode()
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(dwarfgen.emit({"version": 1, "target": "x86-64", "kernels": each}))

        def call() -> object:
            return dwarfgen.lookup(file.name, addresses)

        def start(output: int = subprocess.DEVNULL) -> bytes:
            return subprocess.run([command, "lookup", "--json", file.name], input=text, stdout=output, check=True).stdout

        if call() != [json.loads(line) for line in start(subprocess.PIPE).splitlines()]:
            sys.exit("the library and the command differ")
        library, process = (statistics.median(s) for s in zip(*[(processor_seconds(call), processor_seconds(start)) for _ in range(21)]))
    times = f"Python {library * 1e3:.0f} ms, command {process * 1e3:.0f} ms"
    print(f"100,000 lookups in {1000 * kernels:,} rows: {times}: {library / process:.2f} times as long")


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

    for kernels in (5, 100, 1000):
        compare_lookups(command, kernels)

    for calls in range(20_000, 100_001, 20_000):
        timeit.timeit(call, number=20_000)
        print(f"after {calls} more calls: {resident_mib():.1f} MiB resident")


if __name__ == "__main__":
    main(sys.argv[1])
