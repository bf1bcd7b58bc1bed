"""The codecs of `pcacore.sklearn`. Importing this needs scikit-learn."""

from typing import Any

from pcacore import FastICA as CoreFastICA
from pcacore import NotFittedError
from pcacore._saving.archive import Entries, within
from pcacore._saving.core import decode_ica, decode_index, encode_ica, encode_index
from pcacore._saving.pca import decode_pca, encode_pca
from pcacore._saving.reader import FLOATS, Codec, Reader, parameters
from pcacore._saving.stream import decode_streaming, encode_streaming
from pcacore.sklearn import PCA, FastICA, IncrementalPCA, KNeighborsTransformer, TruncatedSVD


def _encode_shared(estimator: Any) -> Entries:
    if not hasattr(estimator, "_model"):
        raise NotFittedError(f"this {type(estimator).__name__} is not fitted yet; call fit first")
    names = getattr(estimator, "feature_names_in_", None)
    return {
        **parameters(estimator),
        "feature_names": None if names is None else names.tolist(),
        # scikit-learn has no public way to read what `set_output` was given.
        "output": getattr(estimator, "_sklearn_output_config", {}).get("transform"),
    }


def _decode_shared(read: Reader, cls: type, model: object, width: int) -> Any:
    estimator: Any = read.model(cls)
    estimator._model, estimator.n_features_in_ = model, width
    if read.has("feature_names"):
        names = read.labels("feature_names", width)
        read.require(all(type(name) is str for name in names), "feature_names", "are not text")
        estimator.feature_names_in_ = names
    if read.has("output"):
        estimator.set_output(transform=read.choice("output", ("default", "pandas", "polars")))
    return estimator


def _encode_projection(estimator: Any) -> Entries:
    return _encode_shared(estimator) | within("pca", encode_pca(estimator._model))


def _decode_projection(read: Reader, cls: type = PCA) -> Any:
    model = decode_pca(read.section("pca"))
    return _decode_shared(read, cls, model, model.n_features_in_)


def _encode_incremental(estimator: IncrementalPCA) -> Entries:
    return {
        **_encode_shared(estimator),
        **within("pca", encode_streaming(estimator._model)),
        "batch_size": estimator.batch_size_,
    }


def _decode_incremental(read: Reader) -> Any:
    model = decode_streaming(read.section("pca"))
    estimator = _decode_shared(read, IncrementalPCA, model, model.n_features_in_)
    estimator.n_samples_seen_ = model.n_samples_
    estimator.batch_size_ = read.count("batch_size")
    return estimator


def _encode_svd(estimator: TruncatedSVD) -> Entries:
    return _encode_projection(estimator) | {
        "explained_variance": estimator.explained_variance_,
        "explained_variance_ratio": estimator.explained_variance_ratio_,
    }


def _decode_svd(read: Reader) -> Any:
    estimator = _decode_projection(read, TruncatedSVD)
    count = len(estimator.components_)
    estimator.explained_variance_ = read.array("explained_variance", FLOATS, count)
    estimator.explained_variance_ratio_ = read.array("explained_variance_ratio", FLOATS, count)
    return estimator


def _encode_ica(estimator: FastICA) -> Entries:
    entries = _encode_shared(estimator)
    model = estimator._model
    if isinstance(model, CoreFastICA):
        entries |= {"first_step": "ica", **within("ica", encode_ica(model))}
    elif model is not None:
        entries |= {"first_step": "pca", **within("pca", encode_pca(model))}
    else:
        entries["first_step"] = "none"
    return entries | {
        "turn": estimator._turn,
        "components": estimator.components_,
        "mixing": estimator.mixing_,
        "whitening": estimator.whitening_,
        "mean": estimator.mean_,
        "n_iter": estimator.n_iter_,
    }


def _decode_ica(read: Reader) -> Any:
    components = read.array("components", FLOATS, None, None, order="K")
    (count, width), step = components.shape, read.choice("first_step", ("ica", "pca", "none"))
    model: Any = None
    if step != "none":
        model = (decode_ica if step == "ica" else decode_pca)(read.section(step), width)
    given, turn = width if model is None else model.n_components_, None
    if step != "ica" or given != count or read.has("turn"):
        turn = read.array("turn", FLOATS, count, given, order="K")
    estimator = _decode_shared(read, FastICA, model, width)
    estimator._turn, estimator._components = turn, components
    estimator._mixing = read.array("mixing", FLOATS, width, count, order="K")
    estimator._whitening = read.array("whitening", FLOATS, count, width, order="K")
    estimator._mean = read.array("mean", FLOATS, width)
    estimator.n_iter_ = read.count("n_iter", 0)
    return estimator


def _encode_neighbors(estimator: KNeighborsTransformer) -> Entries:
    return _encode_shared(estimator) | within("index", encode_index(estimator._model))


def _decode_neighbors(read: Reader) -> Any:
    index = decode_index(read.section("index"))
    estimator = _decode_shared(read, KNeighborsTransformer, index, index.shape[1])
    estimator.n_samples_fit_ = len(index)
    return estimator


CODECS = {
    "sklearn.PCA": Codec(PCA, _encode_projection, _decode_projection),
    "sklearn.IncrementalPCA": Codec(IncrementalPCA, _encode_incremental, _decode_incremental),
    "sklearn.TruncatedSVD": Codec(TruncatedSVD, _encode_svd, _decode_svd),
    "sklearn.FastICA": Codec(FastICA, _encode_ica, _decode_ica),
    "sklearn.KNeighborsTransformer": Codec(
        KNeighborsTransformer, _encode_neighbors, _decode_neighbors, is_index=True
    ),
}
