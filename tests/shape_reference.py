"""Procrustes analysis in plain NumPy, one shape at a time, and shapes to try it on."""

from typing import NamedTuple

import numpy as np


class Fit(NamedTuple):
    aligned: np.ndarray
    rotation: np.ndarray
    scale: float
    distance: float
    # Both centroid sizes joined: the yardstick for errors.
    size: float
    # From 0, where several rotations fit equally well, to about 1.
    gap: float


def fit(shape, reference, *, scale=True, reflect=False, weights=None):
    """Fit one shape by the SVD of the cross-product matrix, in float64."""
    shape, reference = np.asarray(shape, float), np.asarray(reference, float)
    used = ~np.isnan(shape + reference).any(axis=1)
    w = (np.ones(len(shape)) if weights is None else np.asarray(weights, float))[used]
    moved = shape - np.average(shape[used], axis=0, weights=w)
    centre = np.average(reference[used], axis=0, weights=w)
    X = np.sqrt(w)[:, None] * moved[used]
    Y = np.sqrt(w)[:, None] * (reference[used] - centre)
    x_size, y_size = np.linalg.norm(X), np.linalg.norm(Y)

    U, values, Vt = np.linalg.svd((X / x_size).T @ (Y / y_size))
    if not reflect and np.linalg.det(U @ Vt) < 0:
        U[:, -1] *= -1
        values[-1] *= -1
    rotation = U @ Vt
    factor = max(values.sum(), 0) * y_size / x_size if scale else 1.0
    return Fit(
        aligned=factor * moved @ rotation + centre,
        rotation=rotation,
        scale=factor,
        distance=np.linalg.norm(factor * X @ rotation - Y),
        size=np.hypot(factor * x_size, y_size),
        gap=abs(values[-1] if reflect else values[-2:].sum()),
    )


def centred(shapes, weights=None):
    return shapes - np.average(shapes, axis=-2, weights=weights, keepdims=True)


def norms(shapes, weights=None):
    """The weighted Frobenius norm of each shape, over the landmarks that it has."""
    squares = np.square(shapes, dtype=float).sum(axis=-1)
    return np.sqrt(np.nansum(squares if weights is None else squares * weights, axis=-1))


def generalized(shapes, *, scale=True, reflect=False, weights=None):
    """Align complete shapes to their own mean, in the first one's orientation or near it."""
    shapes = centred(np.asarray(shapes, float), weights)
    if scale:
        shapes /= norms(shapes, weights)[:, None, None]
    options = {"scale": False, "reflect": reflect, "weights": weights}
    mean = shapes[0]
    for _ in range(200):
        aligned = np.array([fit(shape, mean, **options).aligned for shape in shapes])
        previous, mean = mean, aligned.mean(axis=0)
        if norms(mean - previous) < 1e-13 * norms(mean):
            return aligned
    raise AssertionError("the reference did not converge")


def tangent(aligned, mean):
    """Project aligned shapes orthogonally onto the tangent space at the mean."""
    pole = mean / norms(mean)
    return aligned + (1 - np.einsum("npm,pm->n", aligned, pole))[:, None, None] * pole


def rotations(rng, n, m):
    Q = np.linalg.qr(rng.standard_normal((n, m, m))).Q
    Q[:, :, 0] *= np.sign(np.linalg.det(Q))[:, None]
    return Q


def scattered(rng, shapes, *, scale=True):
    """Give each shape a random rotation and place and, if `scale`, size."""
    n, _, m = shapes.shape
    sizes = rng.uniform(0.5, 2, (n, 1, 1)) if scale else 1
    return sizes * shapes @ rotations(rng, n, m) + rng.standard_normal((n, 1, m))


def mirrored(shapes):
    return np.concatenate([-shapes[..., :1], shapes[..., 1:]], axis=-1)


def population(rng, n, p, m, noise=0.03):
    """Scattered, noisy copies of one shape whose principal axes are well apart (p > m)."""
    axes = np.linalg.qr(centred(rng.standard_normal((p, m)))).Q
    template = np.sqrt(p) * axes * np.linspace(2, 1, m)
    return scattered(rng, template + noise * rng.standard_normal((n, p, m)))


def assert_close(actual, expected, tolerance):
    """Compare shapes of arrays, places of NaN, and values to an absolute tolerance."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_best_fits(result, shapes, reference, *, slack=1.0, **options):
    """Check every field of a batch of fits; `slack` widens the tolerance."""
    n, _, m = shapes.shape
    single = shapes.dtype.kind == "f" and shapes.dtype.itemsize <= 4
    tolerance = 2e-5 if single else 1e-12
    layout = {
        "aligned": shapes.shape,
        "rotation": (n, m, m),
        "scale": (n,),
        "translation": (n, m),
        "distance": (n,),
    }
    for name, shape in layout.items():
        assert getattr(result, name).shape == shape, name
        assert getattr(result, name).dtype == (np.float32 if single else np.float64), name
    assert_close(
        result.rotation @ result.rotation.swapaxes(1, 2), np.tile(np.eye(m), (n, 1, 1)), tolerance
    )
    assert options.get("reflect") or (np.linalg.det(result.rotation) > 0).all()
    assert (result.scale >= 0).all() if options.get("scale", True) else (result.scale == 1).all()

    tolerance *= slack
    references = np.broadcast_to(reference, shapes.shape).astype(float)
    for i, (shape, target) in enumerate(zip(shapes.astype(float), references, strict=True)):
        best = fit(shape, target, **options)
        aligned, distance = result.aligned[i], float(result.distance[i])
        stretched = float(result.scale[i]) * shape
        reach = max(np.nanmax(np.abs(stretched)), np.nanmax(np.abs(target)))
        assert_close(
            aligned, stretched @ result.rotation[i] + result.translation[i], tolerance * reach
        )
        residual = norms(aligned - target, options.get("weights"))
        assert_close(distance, residual, tolerance * best.size)
        # The least sum of squares is well conditioned even where the rotation is not.
        assert_close((distance / best.size) ** 2, (best.distance / best.size) ** 2, tolerance)
        if best.gap > 1e-2:
            assert_close(result.rotation[i], best.rotation, tolerance / best.gap)
            assert_close(aligned, best.aligned, tolerance * reach / best.gap)
