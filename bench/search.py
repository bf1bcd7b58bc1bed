"""Time exact search against the fastest peer that finds the right neighbours.

    python bench/search.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

Set PCACORE_DATA to a folder that holds mnist/t10k-images-idx3-ubyte.gz to use the MNIST digits.
Targets marked † assume a byte dot-product instruction, and are 1x without one.
"""

import sys
from functools import partial

from harness import Case, main, make_parser
from search_contests import SKLEARN, search_contest
from search_problems import SIZES

if __name__ == "__main__":
    parser = make_parser(__doc__, budget=0.25)
    parser.add_argument(
        "--sizes", choices=SIZES, default="standard", help="the set of rows (default: %(default)s)"
    )
    options = parser.parse_args()
    cases = [
        Case(problem.name, partial(search_contest, problem), problem.target, problem.needs_byte_dot)
        for problem in SIZES[options.sizes]
    ]
    sys.exit(main(cases, options, baseline=SKLEARN))
