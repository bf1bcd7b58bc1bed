"""scikit-learn's estimators, with its signatures, on pcacore's solvers and search."""

try:
    from sklearn.utils.validation import validate_data as _validate_data  # noqa: F401
except ImportError as error:
    raise ImportError(
        'pcacore.sklearn needs scikit-learn 1.6 or later: pip install "pcacore[sklearn]"'
    ) from error

from pcacore.sklearn._fastica import FastICA
from pcacore.sklearn._incremental_pca import IncrementalPCA
from pcacore.sklearn._neighbors import KNeighborsTransformer
from pcacore.sklearn._pca import PCA
from pcacore.sklearn._truncated_svd import TruncatedSVD

__all__ = ["PCA", "FastICA", "IncrementalPCA", "KNeighborsTransformer", "TruncatedSVD"]
