"""The contestants of the Procrustes benchmark, and the checks on their aligned shapes."""

from functools import partial

import numpy as np

import pcacore
from harness import Call, Contest, Contestant, Verdict
from shapes_numpy import align_as_complex, align_by_svd, generalized_as_complex, generalized_by_svd
from shapes_problems import Problem

# The largest error in any coordinate, as a share of the largest coordinate.
TOLERANCES = {"float64": 1e-6, "float32": 1e-3}


def shape_contest(problem: Problem) -> Contest:
    """Make a row's data and bind the contestants to it."""
    shapes, reference = problem.make()
    tolerance = TOLERANCES[problem.dtype]
    if problem.kind == "one pair":
        return _pair_contest(shapes[0], reference, tolerance)
    if problem.kind == "generalized Procrustes":
        return _generalized_contest(shapes, tolerance)
    return _batch_contest(shapes, reference, problem.kind == "Procrustes", tolerance)


def _batch_contest(
    shapes: np.ndarray, reference: np.ndarray, scale: bool, tolerance: float
) -> Contest:
    expected = align_by_svd(shapes.astype(float), reference.astype(float), scale)
    check = partial(_compare, expected=expected, tolerance=tolerance)

    def ours() -> np.ndarray:
        return pcacore.procrustes(shapes, reference, scale=scale).aligned

    by_hand = (
        align_as_complex if scale and shapes.shape[2] == 2 else partial(align_by_svd, scale=scale)
    )
    peers = [Contestant("NumPy", lambda: partial(by_hand, shapes, reference), check)]
    if not scale and shapes.shape[2] == 3:
        peers.append(Contestant("MDTraj", partial(_prepare_mdtraj, shapes, reference), check))
    return Contest(Contestant("pcacore", lambda: ours, check), peers)


def _generalized_contest(shapes: np.ndarray, tolerance: float) -> Contest:
    expected = generalized_by_svd(shapes.astype(float), 1e-12)

    def check(aligned: np.ndarray) -> Verdict:
        # The orientation of the whole set is free.
        U, _, Vt = np.linalg.svd(expected.mean(axis=0).T @ aligned.mean(axis=0, dtype=float))
        return _compare(aligned, expected @ (U @ Vt), tolerance)

    def ours() -> np.ndarray:
        return pcacore.generalized_procrustes(shapes).aligned

    by_hand = generalized_as_complex if shapes.shape[2] == 2 else generalized_by_svd
    peer = Contestant("NumPy", lambda: partial(by_hand, shapes, tolerance), check)
    return Contest(Contestant("pcacore", lambda: ours, check), [peer])


def _pair_contest(shape: np.ndarray, reference: np.ndarray, tolerance: float) -> Contest:
    # SciPy standardises the reference, so both are given one that is standard already.
    reference = reference - reference.mean(axis=0)
    reference /= np.linalg.norm(reference)
    check = partial(_compare, expected=align_by_svd(shape[None], reference)[0], tolerance=tolerance)

    def ours() -> np.ndarray:
        return pcacore.procrustes(shape, reference).aligned

    def prepare_scipy() -> Call:
        from scipy.spatial import procrustes

        return lambda: procrustes(reference, shape)[1]

    return Contest(
        Contestant("pcacore", lambda: ours, check), [Contestant("SciPy", prepare_scipy, check)]
    )


def _prepare_mdtraj(shapes: np.ndarray, reference: np.ndarray) -> Call:
    import mdtraj

    frames = mdtraj.Trajectory(shapes.astype(np.float32), None)
    target = mdtraj.Trajectory(reference[None].astype(np.float32), None)
    return lambda: frames.superpose(target).xyz


def _compare(aligned: np.ndarray, expected: np.ndarray, tolerance: float) -> Verdict:
    return Verdict(float(np.abs(aligned - expected).max() / np.abs(expected).max()), tolerance)
