"""Time dense PCA against the fastest peer that gets the answer right.

    python bench/pca.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

Set PCACORE_DATA to a folder that holds orl/s1/1.pgm and so on to use the ORL faces.
Targets marked † assume a byte dot-product instruction, and are 1x without one.
"""

import sys
from collections.abc import Iterator
from functools import partial

from harness import Case, main, make_parser
from pca_fits import SKLEARN_DEFAULT, fit_contest, power_contest
from pca_problems import SIZES, Sizes, add_sizes_option
from pca_projections import inverse_transform_contest, on_first_rows, transform_contest


def cases(sizes: Sizes) -> Iterator[Case]:
    """Yield the fits, the power solver and the projections."""
    for problem, target in sizes.fit_targets.items():
        yield Case(
            f"fit {problem.name}",
            partial(fit_contest, problem),
            target,
            needs_byte_dot=problem.dtype == "uint8",
        )
    yield Case(f"power solver, {sizes.power.name}", partial(power_contest, sizes.power), target=20)
    for problem in sizes.projections:
        for n_rows, rows in ((1, "one row"), (problem.n, "all")):
            yield Case(
                f"transform {rows} of {problem.name}",
                partial(on_first_rows, transform_contest, problem, n_rows),
                target=2 if problem.dtype == "uint8" else 1,
            )
            # Scores are floats even when the data were bytes, so bytes earn no higher target.
            yield Case(
                f"inverse_transform {rows} of {problem.name}",
                partial(on_first_rows, inverse_transform_contest, problem, n_rows),
                target=1,
            )


if __name__ == "__main__":
    parser = make_parser(__doc__)
    add_sizes_option(parser)
    options = parser.parse_args()
    sys.exit(main(cases(SIZES[options.sizes]), options, baseline=SKLEARN_DEFAULT))
