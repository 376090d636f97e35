"""Prints k.toy's kernel as PTX for cuda-gdb, or with --lines-only for a profiler: python saxpy.py >saxpy.ptx"""

import sys
from pathlib import Path

import dwarfgen

PARAMETERS = ".param .u64 x, .param .u64 y, .param .f32 a, .param .u32 n"
REGISTERS = ".reg .u32 %i; .reg .u64 %x, %y; .reg .f32 %a, %xi, %yi, %t;"
# For each line of k.toy: its instructions, and the variable that they assign with its type.
STATEMENTS = [
    (2, ["mov.u32 %i, %tid.x;"], "i", "int"),
    (3, ["ld.param.u64 %x, [x];", "mad.wide.u32 %x, %i, 4, %x;", "ld.f32 %xi, [%x];"], "xi", "float"),
    (4, ["ld.param.u64 %y, [y];", "mad.wide.u32 %y, %i, 4, %y;", "ld.f32 %yi, [%y];"], "yi", "float"),
    (5, ["ld.param.f32 %a, [a];", "fma.rn.f32 %t, %a, %xi, %yi;"], "t", "float"),
    (6, ["st.f32 [%y], %t;", "ret;"], None, None),
]

ptx = [".version 8.0", ".target sm_90", ".address_size 64", f".visible .entry saxpy({PARAMETERS})", "{", REGISTERS]
instructions = []
variables = [{"name": "a", "type": "float", "argument": 1, "locations": [{"symbol": "a", "space": "param"}]}]
for line, code, name, kind in STATEMENTS:
    instructions.append({"first": len(ptx) + 1, "count": len(code), "line": line})  # an index is a line of the PTX
    ptx += code
    if name:
        variables.append({"name": name, "type": kind, "line": line, "locations": [{"register": f"%{name}"}]})

kernel = {"name": "saxpy", "file": "k.toy", "line": 1, "instructions": instructions, "variables": variables}
types = {"int": {"kind": "signed", "size": 4}, "float": {"kind": "float", "size": 4}}
description = {"version": 1, "target": "ptx", "directory": Path(__file__).resolve().parent, "types": types, "kernels": [kernel]}
print(dwarfgen.emit(description, attach="\n".join([*ptx, "}\n"]), lines_only="--lines-only" in sys.argv), end="")
