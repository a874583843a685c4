"""The option that sends a command's matrix to a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from fxsvd.errors import FxImportError

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Solve on the Dask cluster with this scheduler."
)


@contextmanager
def connected(address: str | None) -> Iterator[Callable[[Any], Any]]:
    """Gives a function that puts a matrix on the cluster, or with no address leaves it be."""
    if address is None:
        yield lambda matrix: matrix
        return
    try:
        from distributed import Client
    except ImportError:
        raise FxImportError("--scheduler needs Dask; run: pip install 'fxsvd[dask]'") from None
    from fxsvd.operators.build import as_given
    from fxsvd.operators.cluster.given import sent
    from fxsvd.operators.cluster.workers import Cluster

    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise click.UsageError(
            f"--scheduler {address}: {error}; write an address like tcp://HOST:8786"
        ) from None
    with client:
        workers = Cluster.of(client)
        yield lambda matrix: sent(workers, as_given(matrix))
