"""scikit-learn's `TruncatedSVD` and `PCA`, with the same floats on every machine.

They need the extra: ``pip install "fxsvd[sklearn]"``.
"""

from importlib.util import find_spec

from fxsvd.errors import FxImportError

if find_spec("sklearn") is None:
    raise FxImportError('fxsvd.estimators needs scikit-learn; pip install "fxsvd[sklearn]"')

from fxsvd.estimators.decomposition import PCA, TruncatedSVD

__all__ = ["PCA", "TruncatedSVD"]
