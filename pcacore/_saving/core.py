"""The codecs of FastICA and of the search index."""

from pcacore._ica.model import FastICA
from pcacore._ica.unmixing import Unmixing
from pcacore._saving.archive import Entries
from pcacore._saving.pca import decode_frame, encode_frame
from pcacore._saving.reader import DOUBLES, FLOATS, REALS, Reader, like, parameters
from pcacore._search.index import ExactIndex
from pcacore._search.metrics import METRICS


def encode_ica(model: FastICA) -> Entries:
    fit = model._fit
    return {
        **parameters(model),
        **encode_frame(fit.frame),
        "unmixing": fit.unmixing,
        "mixing": fit.mixing,
        "whitening": fit.whitening,
        "mean": fit.mean,
        "n_iter": fit.n_iter,
    }


def decode_ica(read: Reader, width: int | None = None) -> FastICA:
    mean = read.array("mean", FLOATS, width)
    unmixing = read.array("unmixing", DOUBLES, None, len(mean))
    model = read.model(FastICA)
    model._result = Unmixing(
        frame=decode_frame(read, len(mean)),
        unmixing=unmixing,
        mixing=read.array("mixing", DOUBLES, *unmixing.shape),
        whitening=read.array("whitening", like(mean), *unmixing.shape),
        mean=mean,
        n_iter=read.count("n_iter", 0),
    )
    return model


def encode_index(index: ExactIndex) -> Entries:
    return {"gallery": index.gallery, "metric": index.metric}


def decode_index(read: Reader) -> ExactIndex:
    # The index refuses NaN itself, in the pass that takes the rows in.
    rows = read.array("gallery", REALS, None, None, least_rows=0, finite=False)
    return ExactIndex(rows, metric=read.choice("metric", METRICS))
