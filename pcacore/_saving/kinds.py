"""Every kind of object that a file can hold. A file picks from this table, and names no code."""

from typing import Any

from pcacore import PCA, Alignment, ExactIndex, FastICA, ShapeModel, Superimposition, TooLargeError
from pcacore._saving import core, faces, image, shapes, stream
from pcacore._saving.archive import Entries
from pcacore._saving.reader import Codec, Reader
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.image import ColorKLT, GaborBank

_CODECS = {
    "PCA": Codec(PCA, stream.encode_streaming, stream.decode_streaming),
    "FastICA": Codec(FastICA, core.encode_ica, core.decode_ica),
    "ExactIndex": Codec(ExactIndex, core.encode_index, core.decode_index, is_index=True),
    "ShapeModel": Codec(ShapeModel, shapes.encode_model, shapes.decode_model),
    "Alignment": Codec(Alignment, shapes.encode_alignment, shapes.decode_alignment),
    "Superimposition": Codec(Superimposition, shapes.encode_fits, shapes.decode_fits),
    "ColorKLT": Codec(ColorKLT, image.encode_klt, image.decode_klt),
    "GaborBank": Codec(GaborBank, image.encode_bank, image.decode_bank),
    "Eigenfaces": Codec(Eigenfaces, faces.encode_eigenfaces, faces.decode_eigenfaces),
    "GaborFaces": Codec(GaborFaces, faces.encode_gaborfaces, faces.decode_gaborfaces),
    "RBFNetwork": Codec(RBFNetwork, faces.encode_network, faces.decode_network),
}


def _codecs(of_estimators: bool) -> dict[str, Codec]:
    if not of_estimators:
        return _CODECS
    from pcacore._saving.estimators import CODECS

    return CODECS


def encode(model: object) -> tuple[str, Entries]:
    module, name = type(model).__module__, type(model).__name__
    codecs = _codecs(module.startswith("pcacore.sklearn"))
    kind = next((kind for kind, codec in codecs.items() if type(model) is codec.cls), None)
    if kind is None:
        raise TypeError(
            f"cannot save a {module}.{name}. pcacore saves its own {', '.join(_CODECS)} and the "
            "estimators of pcacore.sklearn, but no subclass of them."
        )
    entries = codecs[kind].encode(model)
    # A good file must not give way to one that will not load. An index would be costly to
    # rebuild, and has checked its rows, which nobody can change.
    if not codecs[kind].is_index:
        try:
            decode(kind, entries)
        except TooLargeError:
            raise
        except ValueError as error:
            raise ValueError(f"cannot save this {name}: {error}") from None
    return kind, entries


def decode(kind: str, entries: Entries) -> Any:
    codecs = _codecs(kind.startswith("sklearn."))
    if kind not in codecs:
        raise ValueError(f"there is no kind of model called {kind!r}")
    return codecs[kind].decode(Reader(entries))
