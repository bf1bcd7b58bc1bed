"""``pcacore info``."""

from argparse import Namespace
from dataclasses import asdict

import pcacore
from pcacore.cli._report import Report


def run(arguments: Namespace) -> Report:
    info = pcacore.info()
    return Report(asdict(info), str(info))
