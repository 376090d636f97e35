"""Workload J: prints the processor seconds that one PTX kernel takes, from Python.

Usage: python3 jit.py INSTRUCTIONS emit|dumps, beside the package dwarfgen.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import dwarfgen


def kernel(count: int) -> tuple[str, dict[str, Any]]:
    """Each instruction has a row, and writes a variable that is live to the end."""
    head = [".version 8.0", ".target sm_80", ".address_size 64", ".visible .entry k()", "{", f"\t.reg .b32 %r<{count + 1}>;"]
    body = ["\tmov.u32 %r1, %tid.x;", *(f"\tadd.s32 %r{i + 1}, %r{i}, {i};" for i in range(1, count))]
    first = len(head) + 1
    described = {
        "name": "k",
        "file": "k.py",
        "line": 1,
        "instructions": [{"first": first + i, "line": 2 + i} for i in range(count)],
        "variables": [
            {"name": f"v{i}", "type": "int", "locations": [{"first": first + i + 1, "count": count - i, "register": f"%r{i + 1}"}]}
            for i in range(count)
        ],
    }
    types = {"int": {"kind": "signed", "size": 4}}
    return "\n".join([*head, *body, "\tret;", "}", ""]), {"version": 1, "target": "ptx", "types": types, "kernels": [described]}


def main(count: int, work: str) -> None:
    warnings.simplefilter("error")
    text, description = kernel(count)
    jobs: dict[str, Callable[[], object]] = {
        "emit": lambda: dwarfgen.emit(description, attach=text),
        "dumps": lambda: json.dumps(description),
    }
    if str(jobs["emit"]()).count(".loc") < count:
        sys.exit("the output lacks rows")
    repeats = 40_000 // count
    start = time.process_time()  # of all threads, so that Go's collector counts
    for _ in range(repeats):
        jobs[work]()
    print((time.process_time() - start) / repeats)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
