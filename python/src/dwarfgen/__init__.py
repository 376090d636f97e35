"""Source-level debug information for GPU kernels.

Each function does what the command of its name does, within this process. A file
to read is a path or bytes, and keywords are the command's flags.

Bad input raises Error, an option of the wrong type raises TypeError, and Warning
says what a result leaves out. Threads may call at once, and so may a forked child.
"""

from . import results
from ._library import Error, Warning
from ._read import Binary, ExplainOptions, ListOptions, LookupOptions, VerifyOptions, explain, list_images, lookup, verify
from ._write import Options, PackOptions, emit, pack

__all__ = [
    "Binary",
    "Error",
    "ExplainOptions",
    "ListOptions",
    "LookupOptions",
    "Options",
    "PackOptions",
    "VerifyOptions",
    "Warning",
    "emit",
    "explain",
    "list_images",
    "lookup",
    "pack",
    "results",
    "verify",
]
