"""The codec of a PCA that may be in the middle of `partial_fit`."""

import math
from dataclasses import replace
from itertools import groupby

from pcacore._checks import FLOAT32, FLOAT64, as_sample_weights
from pcacore._operands.moments import Moments
from pcacore._pca.fitting import Streaming, whole
from pcacore._pca.model import PCA
from pcacore._pca.options import Settings, check_stream_options
from pcacore._pca.stream import Batch, Stream, joined
from pcacore._saving.archive import Entries, within
from pcacore._saving.pca import decode_frame, decode_pca, encode_frame, encode_pca
from pcacore._saving.reader import DOUBLES, REALS, Reader, parameters
from pcacore._solvers.decompose import SOLVERS


def encode_streaming(model: PCA) -> Entries:
    if (state := model._stream) is None:
        return encode_pca(model) | {"solved": True, "streaming": False}
    # Saving solves nothing: it may be a checkpoint, or come before there are enough rows.
    solved = state.solved is not None
    return {
        **(encode_pca(model) if solved else parameters(model)),
        "solved": solved,
        "streaming": True,
        **within("stream", _encode_stream(state.stream, state.settings)),
    }


def decode_streaming(read: Reader) -> PCA:
    solved = read.flag("solved")
    if not read.flag("streaming"):
        return decode_pca(read)
    stream, settings = _decode_stream(read.section("stream"))
    model = decode_pca(read, stream.width) if solved else read.model(PCA)
    model._stream = Streaming(stream, settings, vars(model).pop("_result", None))
    model.n_samples_, model.n_features_in_ = whole(stream.count), stream.width
    return model


def _encode_stream(stream: Stream, settings: Settings) -> Entries:
    # There may be thousands of single rows, so like batches are joined.
    runs = groupby(stream.held, lambda batch: (batch[0].dtype, batch[1] is None))
    held = [joined(tuple(run)) for _, run in runs]
    entries: Entries = {
        "n_components": settings.n_components,
        "solver": settings.solver,
        "center": bool(settings.center),
        "standardize": bool(settings.standardize),
        "whiten": bool(settings.whiten),
        "n_features": stream.width,
        "n_rows": stream.n_rows,
        "weight": stream.count,
        "can_standardize": stream.standardize,
        "float32_results": stream.dtype == FLOAT32,
        "n_batches": len(held),
        "n_sums": len(stream.sums),
    }
    for index, (rows, weights) in enumerate(held):
        entries |= within(f"batches/{index}", {"rows": rows, "weights": weights})
    for index, moments in enumerate(stream.sums):
        part = {"weight": moments.count, "squares": moments.squares, "products": moments.products}
        entries |= within(f"sums/{index}", part | encode_frame(moments.frame))
    return entries


def _decode_stream(read: Reader) -> tuple[Stream, Settings]:
    width = read.count("n_features")
    batches, parts = read.count("n_batches", 0), read.count("n_sums", 0)
    held = tuple(_decode_batch(read.section(f"batches/{i}"), width) for i in range(batches))
    sums = tuple(_decode_moments(read.section(f"sums/{i}"), width) for i in range(parts))
    n_held, weight = sum(len(rows) for rows, _ in held), read.number("weight")
    found = sum(part.count for part in sums)
    found += sum(len(rows) if weights is None else weights.sum() for rows, weights in held)
    read.require(math.isclose(weight, found, rel_tol=1e-6), "weight", "is not that of its parts")
    stream = replace(
        Stream.start(width, read.flag("can_standardize")),
        dtype=FLOAT32 if read.flag("float32_results") else FLOAT64,
        n_rows=read.count("n_rows", n_held + len(sums)),
        count=weight,
        held=held,
        n_held=n_held,
        sums=sums,
    )
    settings = Settings(
        n_components=read.value("n_components"),
        solver=read.choice("solver", SOLVERS),
        center=read.flag("center"),
        standardize=read.flag("standardize"),
        whiten=read.flag("whiten"),
    )
    check_stream_options(settings, stream)
    return stream, settings


def _decode_batch(read: Reader, width: int) -> Batch:
    rows = read.array("rows", REALS, None, width)
    weights = read.array("weights", DOUBLES, len(rows)) if read.has("weights") else None
    return rows, as_sample_weights(weights, len(rows))


def _decode_moments(read: Reader, width: int) -> Moments:
    return Moments(
        count=read.number("weight", above=0),
        frame=decode_frame(read, width),
        squares=read.array("squares", DOUBLES, width),
        products=read.array("products", DOUBLES, width, width),
    )
