"""Seeded random workloads for every public call that has a peer, by family."""

from . import images, interfaces, pca, search, shapes
from .draw import Draw, Drawer

FAMILIES: dict[str, list[Drawer]] = {
    "fit": [pca.fit, pca.fit, pca.fit, pca.fit_with_options],
    "projection": [pca.method],
    "kinds of data": [pca.sparse_fit, pca.stream],
    "search": [search.nearest, search.nearest, search.within],
    "shapes": [shapes.alignment, shapes.alignment, shapes.shape_model],
    "ICA": [images.ica],
    "images": [images.wavelet, images.gabor, images.colour, images.faces],
    "scikit-learn adapters": [interfaces.adapter],
    "command line": [interfaces.command],
}

__all__ = ["FAMILIES", "Draw"]
