"""The codecs of the shape model and of Procrustes results."""

import numpy as np

from pcacore._saving.archive import Entries, within
from pcacore._saving.pca import decode_pca, encode_pca
from pcacore._saving.reader import DOUBLES, FLOATS, Reader, like, parameters
from pcacore._shapes.generalized import Alignment
from pcacore._shapes.model import ShapeFit, ShapeModel
from pcacore._shapes.ordinary import Superimposition
from pcacore._types import Array


def encode_model(model: ShapeModel) -> Entries:
    fit = model._fit
    return {
        **parameters(model),
        **within("pca", encode_pca(fit.pca)),
        **within("alignment", encode_alignment(fit.alignment)),
        "pole": fit.pole,
    }


def decode_model(read: Reader) -> ShapeModel:
    alignment = decode_alignment(read.section("alignment"))
    pole = read.array("pole", DOUBLES, *alignment.mean.shape)
    read.require(pole.any(), "pole", "is zero")
    model = read.model(ShapeModel)
    model._result = ShapeFit(decode_pca(read.section("pca"), pole.size), pole, alignment)
    return model


def encode_alignment(result: Alignment) -> Entries:
    return {
        "aligned": result.aligned,
        "mean": result.mean,
        "distance": result.distance,
        "centroid_size": result.centroid_size,
        "n_iter": result.n_iter,
    }


def decode_alignment(read: Reader) -> Alignment:
    aligned = _aligned(read, 3)
    return Alignment(
        aligned=aligned,
        mean=read.array("mean", like(aligned), *aligned.shape[1:]),
        distance=read.array("distance", like(aligned), len(aligned)),
        centroid_size=read.array("centroid_size", like(aligned), len(aligned)),
        n_iter=read.count("n_iter"),
    )


def encode_fits(result: Superimposition) -> Entries:
    return {
        "aligned": result.aligned,
        "rotation": result.rotation,
        "scale": np.asarray(result.scale),
        "translation": result.translation,
        "distance": np.asarray(result.distance),
    }


def decode_fits(read: Reader) -> Superimposition:
    aligned = _aligned(read, 2 if np.ndim(read.value("aligned")) == 2 else 3)
    *batch, _, m = aligned.shape
    return Superimposition(
        aligned=aligned,
        rotation=read.array("rotation", like(aligned), *batch, m, m),
        scale=read.array("scale", like(aligned), *batch)[()],
        translation=read.array("translation", like(aligned), *batch, m),
        distance=read.array("distance", like(aligned), *batch)[()],
    )


def _aligned(read: Reader, axes: int) -> Array:
    """NaN marks a missing landmark here."""
    aligned = read.array("aligned", FLOATS, *[None] * axes, least_rows=0, finite=False)
    read.require(not np.isinf(aligned).any(), "aligned", "has infinity")
    return aligned
