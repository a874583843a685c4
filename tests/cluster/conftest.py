import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse


@pytest.fixture(scope="session")
def chunked():
    """`chunked(a, rows, columns)` cuts a dense or sparse matrix at those places."""

    def cut(a, rows=(), columns=()):
        whole = scipy.sparse.csr_array(a) if scipy.sparse.issparse(a) else a
        row_spans, column_spans = (
            list(map(slice, [0, *cuts], [*cuts, side]))
            for cuts, side in zip((rows, columns), a.shape, strict=True)
        )
        chunks = [[whole[r, c] for c in column_spans] for r in row_spans]
        meta = np.empty((0, 0), a.dtype)
        return da.block(
            [[da.from_delayed(dask.delayed(x), x.shape, meta=meta) for x in row] for row in chunks]
        )

    return cut
