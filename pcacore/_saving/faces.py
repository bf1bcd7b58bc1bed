"""The codecs of the face recognisers."""

import math

import numpy as np

from pcacore._saving.archive import Entries, within
from pcacore._saving.image import decode_bank, encode_bank
from pcacore._saving.pca import decode_pca, encode_pca
from pcacore._saving.reader import DOUBLES, FLOATS, REALS, Reader, parameters
from pcacore._types import Array
from pcacore.faces._eigenfaces import Eigenfaces
from pcacore.faces._face_space import FaceSpace, Recipe, State
from pcacore.faces._format import ImageFormat
from pcacore.faces._gaborfaces import GaborFaces, GaborFit
from pcacore.faces._gallery import Gallery
from pcacore.faces._local_gabor import LocalGabor
from pcacore.faces._rbf import RBFNetwork
from pcacore.faces._rbf_training import Layer, NetworkFit
from pcacore.faces._reduction import Reduction
from pcacore.faces._thresholds import Thresholds


def _encode_labels(labels: Array) -> object:
    # NumPy would pickle objects and its strings of any length, so the header lists them.
    return labels.tolist() if labels.dtype.kind in "OT" else labels


def _encode_format(images: ImageFormat) -> Entries:
    return {
        "image_height": images.shape[0],
        "image_width": images.shape[1],
        "image_peak": images.peak,
        "image_in_unit_range": images.unit,
        "image_ceiling": images.ceiling,
    }


def _decode_format(read: Reader) -> ImageFormat:
    return ImageFormat(
        shape=(read.count("image_height"), read.count("image_width")),
        peak=read.number("image_peak", -math.inf),
        unit=read.flag("image_in_unit_range"),
        ceiling=read.number("image_ceiling"),
    )


def encode_eigenfaces(model: Eigenfaces) -> Entries:
    state = model._fit
    recipe, space, found = state.recipe, state.space, state.space.calibrated
    return {
        **parameters(model),
        **_encode_format(recipe.format),
        **within("pca", encode_pca(space.pca)),
        "n_components": recipe.n_components,
        "match_by_mean": recipe.by_mean,
        "wavelet": recipe.wavelet,
        "level": recipe.level,
        "trained": space.features,
        "enrolled": np.concatenate([space.features[:0], *state.enrolled]),
        "scores": state.gallery.scores,
        "labels": _encode_labels(state.gallery.labels),
        "thresholds": found and np.array([found.match, found.face, found.face_per_contrast]),
    }


def decode_eigenfaces(read: Reader) -> Eigenfaces:
    recipe = Recipe(
        format=_decode_format(read),
        n_components=read.value("n_components"),
        by_mean=read.flag("match_by_mean"),
        wavelet=read.value("wavelet"),
        level=read.value("level"),
    )
    # An empty stack checks the wavelet and the level, and gives the size of the low band.
    size = recipe.features(np.empty((0, *recipe.format.shape))).shape[1:]
    trained = read.array("trained", REALS, None, *size, least_rows=2)
    enrolled = read.array("enrolled", REALS, None, *size, least_rows=0)
    pca = decode_pca(read.section("pca"), math.prod(size))
    n = len(trained)
    scores = read.array("scores", DOUBLES, n + len(enrolled), pca.n_components_)
    labels = read.labels("labels", len(scores))
    space = FaceSpace(trained, pca, Gallery(scores[:n], labels[:n], recipe.by_mean))
    if read.has("thresholds"):
        space.calibrated = Thresholds(*read.array("thresholds", DOUBLES, 3).tolist())
    gallery = Gallery(scores, labels, recipe.by_mean) if len(enrolled) else space.gallery
    model = read.model(Eigenfaces)
    model._result = State(recipe, space, gallery, (enrolled,))
    return model


def encode_network(model: RBFNetwork) -> Entries:
    fit = model._fit
    return {
        **parameters(model),
        "origin": fit.layer.origin,
        "radius": fit.layer.radius,
        "centers": fit.layer.centers,
        "width": fit.width,
        "ridge": fit.ridge,
        "classes": _encode_labels(fit.classes),
        "weights": fit.weights,
    }


def decode_network(read: Reader, width: int | None = None) -> RBFNetwork:
    centers, classes = read.array("centers", DOUBLES, None, width), read.labels("classes")
    origin = read.array("origin", DOUBLES, centers.shape[1])
    model = read.model(RBFNetwork)
    model._result = NetworkFit(
        layer=Layer(origin, read.number("radius", above=0), centers),
        classes=classes,
        width=read.number("width", above=0),
        ridge=read.number("ridge", above=0),
        weights=read.array("weights", DOUBLES, len(classes), len(centers)),
    )
    return model


def encode_gaborfaces(model: GaborFaces) -> Entries:
    fit = model._fit
    gabor = fit.gabor
    entries = {
        **parameters(model),
        **_encode_format(fit.format),
        **within("bank", encode_bank(gabor.bank)),
        **within("network", encode_network(fit.network)),
        "response": gabor.response,
        "power": float(gabor.power),
        "cell_height": gabor.cell[0],
        "cell_width": gabor.cell[1],
        "blocks_down": gabor.blocks[0],
        "blocks_across": gabor.blocks[1],
        "cut_first": gabor.cut_first,
        "log": gabor.log,
    }
    for index, reduction in enumerate(fit.reductions):
        entries |= within(f"blocks/{index}", _encode_block(reduction))
    return entries


def decode_gaborfaces(read: Reader) -> GaborFaces:
    images = _decode_format(read)
    gabor = LocalGabor(
        bank=decode_bank(read.section("bank")),
        response=read.choice("response", ("magnitude", "rectified")),
        power=read.number("power"),
        cell=(read.count("cell_height"), read.count("cell_width")),
        blocks=(read.count("blocks_down"), read.count("blocks_across")),
        cut_first=read.flag("cut_first"),
        log=read.flag("log"),
    )
    read.require(gabor.power in (0.5, 1), "power", "is neither 0.5 nor 1")
    # Reading the blocks first stops at once if the file claims more than it has.
    blocks = [_decode_block(read.section(f"blocks/{i}")) for i in range(math.prod(gabor.blocks))]
    widths = [block.pca.n_features_in_ for block in blocks]
    read.require(widths == gabor.count_by_block(images.shape), "blocks", "do not fit the images")
    count = sum(len(b.gains) if b.mixing is None else b.mixing.shape[1] for b in blocks)
    model = read.model(GaborFaces)
    network = decode_network(read.section("network"), count)
    model._result = GaborFit(images, gabor, tuple(blocks), network)
    return model


def _encode_block(block: Reduction) -> Entries:
    return {
        **within("pca", encode_pca(block.pca)),
        "gains": block.gains,
        "unit_length": block.unit_length,
        "mixing": block.mixing,
    }


def _decode_block(read: Reader) -> Reduction:
    pca, gains = decode_pca(read.section("pca")), read.array("gains", DOUBLES, None)
    read.require(len(gains) <= pca.n_components_, "gains", "outnumber the components")
    mixing = None
    if read.has("mixing"):
        mixing = read.array("mixing", FLOATS, len(gains), None, order="K")
    return Reduction(pca, gains, read.flag("unit_length"), mixing)
