"""The codecs of the colour transform and of the Gabor bank."""

import numpy as np

from pcacore._saving.archive import Entries, within
from pcacore._saving.pca import decode_pca, encode_pca
from pcacore._saving.reader import DOUBLES, Reader, parameters
from pcacore.image._colour import ColorFit, ColorKLT
from pcacore.image._gabor import GaborBank


def encode_klt(model: ColorKLT) -> Entries:
    fit = model._fit
    return {**parameters(model), **within("pca", encode_pca(fit.pca)), "fixed_axes": fit.fixed_axes}


def decode_klt(read: Reader) -> ColorKLT:
    pca, axes = decode_pca(read.section("pca")), None
    if read.has("fixed_axes"):
        axes = read.array("fixed_axes", DOUBLES, None, pca.n_features_in_)
    model = read.model(ColorKLT)
    model._result = ColorFit(pca, axes)
    return model


def encode_bank(bank: GaborBank) -> Entries:
    return {
        "frequencies": np.array(bank.frequencies),
        "orientations": np.array(bank.orientations),
        "sigma": np.array(bank.sigma),
        "reach": bank.reach,
    }


def decode_bank(read: Reader) -> GaborBank:
    frequencies = read.array("frequencies", DOUBLES, None)
    return GaborBank(
        frequencies,
        read.array("orientations", DOUBLES, None),
        sigma=read.array("sigma", DOUBLES, len(frequencies)),
        reach=read.number("reach"),
    )
