"""Procrustes alignment as an expert writes it in NumPy: the peers, and in float64 the judge."""

import numpy as np


def align_by_svd(shapes: np.ndarray, reference: np.ndarray, scale: bool = True) -> np.ndarray:
    """Fit every shape to the reference by one batched SVD."""
    centre = reference.mean(axis=0)
    centred = _centred(shapes)
    turns, traces = _best_rotations(centred, reference - centre)
    if scale:
        turns *= (traces / _squared_sizes(centred))[:, None, None]
    aligned = centred @ turns
    aligned += centre
    return aligned


def align_as_complex(shapes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Fit plane shapes, for which rotating and scaling is one complex product."""
    points, target = _as_complex(shapes), _as_complex(reference)
    centre = target.mean()
    points = points - points.mean(axis=1, keepdims=True)
    aligned = _as_real(points)
    points *= ((points @ (target - centre).conj()).conj() / _squared_sizes(aligned))[:, None]
    points += centre
    return aligned


def generalized_by_svd(shapes: np.ndarray, tolerance: float) -> np.ndarray:
    """Rotate shapes of unit size onto their mean until it moves by less than `tolerance`."""
    unit = _unit_sized(shapes)
    mean = unit[0]
    for _ in range(100):
        turns, _ = _best_rotations(unit, mean)
        previous, mean = mean, np.tensordot(unit, turns, ([0, 2], [0, 1])) / len(unit)
        if np.linalg.norm(mean - previous) < tolerance:
            return unit @ turns
    raise RuntimeError("the mean did not settle")


def generalized_as_complex(shapes: np.ndarray, tolerance: float) -> np.ndarray:
    """Do as `generalized_by_svd` does, for plane shapes."""
    unit = _as_complex(_unit_sized(shapes))
    mean = unit[0]
    for _ in range(100):
        turns = (unit @ mean.conj()).conj()
        turns /= np.abs(turns)
        previous, mean = mean, turns @ unit / len(unit)
        if np.linalg.norm(mean - previous) < tolerance:
            return _as_real(unit * turns[:, None])
    raise RuntimeError("the mean did not settle")


def _best_rotations(centred: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    U, values, Vt = np.linalg.svd(centred.swapaxes(1, 2) @ target)
    signs = np.sign(np.linalg.det(U @ Vt))
    U[:, :, -1] *= signs[:, None]
    values[:, -1] *= signs
    return U @ Vt, values.sum(axis=1)


def _centred(shapes: np.ndarray) -> np.ndarray:
    p = shapes.shape[1]
    return shapes - np.full((1, p), 1 / p, shapes.dtype) @ shapes  # faster than mean(axis=1)


def _unit_sized(shapes: np.ndarray) -> np.ndarray:
    centred = _centred(shapes)
    centred /= np.sqrt(_squared_sizes(centred))[:, None, None]
    return centred


def _squared_sizes(centred: np.ndarray) -> np.ndarray:
    return np.einsum("npm,npm->n", centred, centred)


def _as_complex(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points).view(np.result_type(points.dtype, np.complex64))[..., 0]


def _as_real(points: np.ndarray) -> np.ndarray:
    return points.view(points.real.dtype).reshape(*points.shape, 2)
