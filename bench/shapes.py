"""Time Procrustes alignment against the fastest peer that finds the right fit.

    python bench/shapes.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

MDTraj cannot scale, so the "rigid" rows fit rotation and translation alone. It works in float32
and overwrites its input; the other contestants return new arrays.
"""

import sys
from functools import partial

from harness import Case, main, make_parser
from shapes_contests import shape_contest
from shapes_problems import SIZES

if __name__ == "__main__":
    parser = make_parser(__doc__, budget=0.4)
    parser.add_argument(
        "--sizes", choices=SIZES, default="standard", help="the set of rows (default: %(default)s)"
    )
    options = parser.parse_args()
    cases = [
        Case(problem.name, partial(shape_contest, problem), problem.target)
        for problem in SIZES[options.sizes]
    ]
    sys.exit(main(cases, options))
