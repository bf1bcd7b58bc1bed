"""The ORL faces, and the experiments of Hedberg, Svensson, Hansson and Jarf (2011) on them."""

import pytest
from numpy.testing import assert_allclose

from pcacore import PCA
from reference import ExactPCA


@pytest.fixture(scope="module")
def faces(orl_faces):
    return orl_faces.reshape(400, -1)


@pytest.fixture(scope="module")
def exact(faces):
    return ExactPCA(faces)


def test_fifty_eigenfaces(isa, faces, exact):
    exact.assert_met_by(PCA(50).fit(faces))


def test_power_deflation_stays_accurate_through_every_eigenface(faces, exact):
    exact.assert_met_by(PCA(399, solver="power").fit(faces))


def test_compression_errors_of_an_unseen_person(faces):
    curve = PCA(45).fit(faces[:390]).error_curve(faces[390:])
    expected = [1178.102, 740.279, 540.140, 415.570, 391.949]
    assert_allclose(curve[[1, 5, 15, 35, 45]], expected, rtol=0, atol=5e-4)


def test_training_faces_come_back_at_full_rank(faces):
    model = PCA().fit(faces)
    assert_allclose(model.inverse_transform(model.transform(faces)), faces, rtol=0, atol=1e-6)
