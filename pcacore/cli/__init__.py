"""The ``pcacore`` command.

Each subcommand is one module with a ``run(arguments) -> int`` function, and the first line of
its docstring is its help.
"""

import argparse
from collections.abc import Sequence

from pcacore.cli import demo, info

__all__ = ["main"]

_COMMANDS = {"demo": demo, "info": info}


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
    parser = argparse.ArgumentParser(prog="pcacore", description="Exact, fast PCA.")
    commands = parser.add_subparsers(title="commands", required=True)
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        commands.add_parser(name, help=summary, description=summary).set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    status: int = arguments.run(arguments)
    return status
