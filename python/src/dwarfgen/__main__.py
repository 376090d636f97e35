"""The command dwarfgen, which the package's library holds too."""

from __future__ import annotations

import os
import signal
import sys

from . import _library


def main() -> None:
    # Python has changed these three. The command, and a program that it runs, expect them as they were.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(_library.run_command([os.fsencode(argument) for argument in sys.argv[1:]]))


if __name__ == "__main__":
    main()
