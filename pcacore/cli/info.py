"""Show the version, the instruction set in use and the number of threads."""

import argparse

import pcacore


def run(arguments: argparse.Namespace) -> int:
    """Print `pcacore.info` and return the exit status."""
    print(pcacore.info())
    return 0
