"""The ``pcacore`` command.

Each subcommand is a module whose ``run(arguments)`` returns a `Report`. Only the chosen one is
imported, so all their options are declared in `_arguments`.
"""

import json
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from pcacore import ConvergenceError
from pcacore.cli._arguments import make_parser
from pcacore.cli._messages import complain, explain, warning_printer
from pcacore.cli._report import Report, encodable

__all__ = ["main"]

# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``pcacore`` command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name; by default those of this process.

    Returns
    -------
    int
        The exit status.
    """
    try:
        try:
            arguments = make_parser().parse_args(argv)
        finally:
            _print("", end="")  # flushes --help while a closed pipe can still be caught
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = warning_printer()
            report: Report = import_module(f"{__name__}.{arguments.command}").run(arguments)
        _print(json.dumps(report.data, allow_nan=False) if arguments.json else report.text)
    except KeyboardInterrupt:
        complain("error", "interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError, ConvergenceError) as error:
        complain("error", explain(error))
        return 1
    return 0


def _print(text: str, end: str = "\n") -> None:
    try:
        print(encodable(text, sys.stdout), end=end, flush=True)
    except OSError as error:
        # Python flushes again as it exits, and would report the same failure in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "standard output") from None
