"""The benchmark harness: a script describes its cases and hands them to `main`.

`cases` is the vocabulary, `timing` and `memory` measure, `contest` runs and scores one case,
`report` prints, and `command` is the command line.
"""

from .cases import Call, Case, Contest, Contestant, Verdict
from .command import main, make_parser

__all__ = ["Call", "Case", "Contest", "Contestant", "Verdict", "main", "make_parser"]
