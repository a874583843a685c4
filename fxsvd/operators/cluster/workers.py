"""Where tasks run, and how a side is cut among the workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

from fxsvd.errors import FxValueError
from fxsvd.exact.settings import settings, thread_count
from fxsvd.operators.stored import LEAF_ROWS

Handle = Any
"""Stands for a task's result, which stays where it was made. A task receives the result itself."""

Call = tuple[int, tuple[Any, ...]]
"""The part whose worker is to run a task, and the task's arguments."""


@dataclass(frozen=True)
class Workers:
    """This class runs each task at once in this process, so a handle is the result itself."""

    count: int = 1

    def parts(self, length: int) -> list[range]:
        """Near-equal runs, none empty, that begin where the leaves of a matrix's digest do."""
        leaves = -(-length // LEAF_ROWS)
        count = min(self.count, leaves)
        starts = [part * leaves // count * LEAF_ROWS for part in range(count)]
        return list(map(range, starts, [*starts[1:], length]))

    def run(self, part: int, task: Callable[..., Any], *arguments: Any) -> Handle:
        """Start `task` on the worker that holds `part`."""
        return self.started(task, [(part, arguments)])[0]

    def each(self, task: Callable[..., Any], own: Iterable[Any], *common: Any) -> list[Handle]:
        """Start `task` for every part, with that part's own argument first."""
        return self.started(task, [(part, (first, *common)) for part, first in enumerate(own)])

    def started(self, task: Callable[..., Any], calls: Sequence[Call]) -> list[Handle]:
        return [task(*arguments) for _, arguments in calls]

    def fetch(self, handles: Sequence[Handle]) -> list[Any]:
        return list(handles)

    def computed(self, chunks: Sequence[Any], parts: Sequence[int]) -> list[Handle]:
        """The values of delayed `chunks`, each best kept with its one of `parts`."""
        from dask.base import compute

        return list(compute(*chunks))


@dataclass(frozen=True)
class Cluster(Workers):
    """The workers that a `distributed.Client` has now. If one is lost, others take its part."""

    client: Any = None
    addresses: tuple[str, ...] = ()

    @staticmethod
    def of(client: Any) -> "Cluster":
        if not (addresses := tuple(sorted(client.nthreads()))):
            raise FxValueError("the Dask scheduler has no workers; start some, and wait for them")
        return Cluster(len(addresses), client, addresses)

    def started(self, task: Callable[..., Any], calls: Sequence[Call]) -> list[Handle]:
        """The calls go as one graph, which costs the scheduler far less than one graph each."""
        from dask import config
        from dask.base import annotate

        if not calls:
            return []
        name = f"fxsvd_{task.__name__.strip('_')}-{uuid4().hex}"
        homes = {(name, index): [self.addresses[part]] for index, (part, _) in enumerate(calls)}
        columns = zip(*(arguments for _, arguments in calls), strict=True)
        # Data travels inside tasks on purpose: the scheduler can then repeat a lost worker's task.
        with (
            config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}),
            annotate(workers=homes.get, allow_other_workers=True),
        ):
            call = partial(_on_worker, task)
            return list(self.client.map(call, *columns, key=list(homes), pure=False))

    def fetch(self, handles: Sequence[Handle]) -> list[Any]:
        with _seceded():
            return list(self.client.gather(list(handles)))

    def computed(self, chunks: Sequence[Any], parts: Sequence[int]) -> list[Handle]:
        handles: dict[int, Handle] = {}
        for part in set(parts):
            own = [index for index, wanted in enumerate(parts) if wanted == part]
            futures = self.client.compute(
                [chunks[i] for i in own], workers=[self.addresses[part]], allow_other_workers=True
            )
            handles.update(zip(own, futures, strict=True))
        return [handles[index] for index in range(len(chunks))]


def _on_worker(task: Callable[..., Any], *arguments: Any) -> Any:
    """A worker mostly has one of these at a time, so the task may use all the worker's threads."""
    from distributed import get_worker

    with settings(threads=min(thread_count(), get_worker().state.nthreads)):
        return task(*arguments)


@contextmanager
def _seceded() -> Iterator[None]:
    """Inside a Dask task, give up the worker's thread while waiting, as Dask's `compute` does.

    The tasks that are waited for may need that very thread.
    """
    from distributed import rejoin, secede

    try:
        secede()
    except (ValueError, AttributeError, KeyError):
        # In that order: this is no task, its thread is not the worker's, or it has seceded already.
        seceded = False
    else:
        seceded = True
    try:
        yield
    finally:
        if seceded:
            rejoin()


def current_workers(array: Any) -> Workers:
    """The workers of the scheduler that would compute a dask array."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(collections=[array]), "__self__", None)
    return Cluster.of(client) if hasattr(client, "nthreads") else Workers()
