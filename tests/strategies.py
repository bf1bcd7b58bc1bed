"""Test matrices: seeded builders, and Hypothesis strategies over their arguments.

Hypothesis draws a seed and a few choices, and NumPy fills the matrix. That is far quicker than
drawing entries, and it gives control over the spectrum.
"""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

NATIVE_DTYPES = [
    np.dtype(code)
    for code in ("f8", "f4", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "?", "f2", "g")
]
DTYPES = NATIVE_DTYPES + [dtype.newbyteorder() for dtype in NATIVE_DTYPES if dtype.itemsize > 1]


def _strided(X):
    canvas = np.ones((2 * X.shape[0], 3 * X.shape[1]), X.dtype)
    canvas[::2, 1::3] = X
    return canvas[::2, 1::3]


def _padded(X):
    canvas = np.ones((X.shape[0], X.shape[1] + 3), X.dtype)
    canvas[:, 1:-2] = X
    return canvas[:, 1:-2]


def _unaligned(X):
    moved = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    moved[...] = X
    return moved


def _read_only(X):
    frozen = X.copy()
    frozen.flags.writeable = False
    return frozen


# Each gives the same values at other addresses.
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": _strided,
    "padded": _padded,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": _unaligned,
    "read-only": _read_only,
}

# Each gives r singular values, the largest of which is 1.
SPECTRA = {
    "flat": lambda r: np.linspace(1, 0.5, r),
    "slow": lambda r: 1 / np.sqrt(1 + np.arange(r)),
    "steep": lambda r: 0.7 ** np.arange(r),
    "graded": lambda r: np.logspace(0, -15, r),
    "repeated": lambda r: 0.5 ** (np.arange(r) // 5),
    "clustered": lambda r: 0.5 ** (np.arange(r) // 4) * (1 - 1e-6 * (np.arange(r) % 4)),
    "rank-deficient": lambda r: np.linspace(1, 0.1, r) * (np.arange(r) <= r // 3),
}


def with_singular_values(rng, shape, values):
    """A centred float64 matrix with these singular values, at most min(n - 1, d) of them."""
    n, d = shape
    left = rng.standard_normal((n, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0)).Q
    right = np.linalg.qr(rng.standard_normal((d, len(values)))).Q
    return left * values @ right.T


def stored_as(X, dtype, offset=0.0):
    """Fit X into the range of `dtype`, with the columns moved off zero.

    `offset` runs from 0 (none) to 1 (so large that only a few bits of X are left), and its sign
    picks the direction.
    """
    dtype = np.dtype(dtype)
    unit = X / (np.abs(X).max() or 1)
    if dtype.kind == "b":
        return unit > 0.5 * offset
    if dtype.kind == "f":
        shift = np.sign(offset) * 2.0 ** (abs(offset) * (min(np.finfo(dtype).nmant, 63) - 6))
        shifts = shift * np.linspace(1, 0.7, X.shape[1])
        return (unit.astype(np.longdouble) + shifts).astype(dtype)
    # Python's integers reach the ends of the 64-bit ranges exactly.
    limits = np.iinfo(dtype)
    reach = int(2 ** ((limits.bits - 1) * (1 - 0.8 * abs(offset)))) - 1
    if offset == 0:
        middle = (limits.min + limits.max + 1) // 2
    else:
        middle = limits.max - reach if offset > 0 else limits.min + reach
    steps = np.frompyfunc(round, 1, 1)(unit * reach)
    return (np.clip(steps, -reach, reach) + middle).astype(dtype)


def make_matrix(shape, spectrum="steep", dtype=np.float64, *, offset=0.0, layout="C", seed=0):
    values = SPECTRA[spectrum](min(shape[0] - 1, shape[1]))
    X = with_singular_values(np.random.default_rng(seed), shape, values)
    return LAYOUTS[layout](stored_as(X, dtype, offset))


seeds = st.integers(0, 2**32 - 1)
layouts = st.sampled_from(list(LAYOUTS))
spectra = st.sampled_from(list(SPECTRA))
offsets = st.sampled_from([0.0, 0.1, 0.5, -0.5, 1.0, -1.0])
# Half of the draws go to the three types that have kernels of their own.
dtypes = st.sampled_from(NATIVE_DTYPES[:3]) | st.sampled_from(DTYPES)


def lengths(shortest=1):
    """Tiny lengths, and every remainder of the widest vector (64 bytes)."""
    return st.integers(shortest, 9) | st.sampled_from(range(shortest, 71))


shapes = st.tuples(lengths(2), lengths())


def matrices(*, shapes=shapes, spectra=spectra, dtypes=dtypes, offsets=offsets, layouts=layouts):
    return st.builds(
        make_matrix, shapes, spectra, dtypes, offset=offsets, layout=layouts, seed=seeds
    )


def counts(X):
    """Any number of components that X has."""
    return st.integers(1, min(X.shape))


options = st.fixed_dictionaries(
    {
        "center": st.sampled_from([True, True, False]),
        "standardize": st.booleans(),
        "whiten": st.booleans(),
    }
)


def frequencies(X):
    """Whole weights, zeros among them, that sum to 2 or more."""

    def draw(seed, most):
        weights = np.random.default_rng(seed).integers(0, most + 1, X.shape[0])
        weights[-1] += max(0, 2 - weights.sum())
        return weights

    return st.builds(draw, seeds, st.sampled_from([1, 3, 9]))


def stored_sparsely(X, layout="csr", index=np.int32):
    matrix = sparse.csr_array(X).asformat(layout)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    return matrix


def _thinned(X, fill, layout, index, seed):
    rng = np.random.default_rng(seed)
    # Some columns stay full, and some are emptied.
    fills = rng.choice([0, fill, fill, fill, 1], X.shape[1])
    return stored_sparsely(X * (rng.random(X.shape) < fills), layout, index)


def sparse_matrices():
    kinds = st.sampled_from(["f8", "f4"]) | st.sampled_from(["u1", "i2", "i8", "?"])
    return st.builds(
        _thinned,
        matrices(dtypes=kinds, layouts=st.just("C")),
        st.sampled_from([0.05, 0.3, 0.85, 1.0]),
        st.sampled_from(["csr", "csc"]),
        st.sampled_from([np.int32, np.int64]),
        seeds,
    )
