"""The progress bar, the per-iteration trace, and the notice that kernels are being compiled."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from fxsvd.cli.status import say

if TYPE_CHECKING:
    from fxsvd.solvers.progress import Progress

_CLEAR_LINE = "\r\x1b[K"


def say_compiling(kept: bool) -> None:
    """Explain the wait to someone at a terminal. `kept` is whether a cache will spare the next."""
    if sys.stderr.isatty():
        # A bar may be on this line, and will draw itself again on the next.
        click.echo(_CLEAR_LINE, nl=False, err=True)
        outlook = "this happens once for each kind of job"
        if not kept:
            outlook = "every run will do so until you set NUMBA_CACHE_DIR to a writable folder"
        say("note", f"compiling for this machine; {outlook}")


class ProgressDisplay(ExitStack):
    """A solver's `progress` callback, which draws a bar while standard error is a terminal.

    The bar counts iterations where `steps` gives their number, and converged vectors otherwise.
    With `trace` it keeps each iteration's digest, and with `echo` prints it in place of the bar.
    """

    def __init__(self, *, trace: bool, echo: bool, steps: int | None) -> None:
        super().__init__()
        self.digests: list[dict[str, int | str]] = []
        self._trace, self._echo, self._steps = trace, echo, steps
        self._bar: Any = None

    def __call__(self, progress: "Progress") -> None:
        if self._trace:
            digest = progress.digest()
            self.digests.append({"iteration": progress.iteration, "digest": digest})
            if self._echo:
                click.echo(f"iteration {progress.iteration:<4} {digest}")
        if not self._echo and sys.stderr.isatty():
            self._advance(progress)

    def _advance(self, progress: "Progress") -> None:
        if self._bar is None:
            bar: Any = click.progressbar(
                length=self._steps or progress.wanted,
                label="iterations" if self._steps else "converged",
                show_eta=bool(self._steps),
                show_pos=True,
                item_show_func=lambda number: f"iteration {number}" if number else None,
                file=sys.stderr,
            )
            self._bar = self.enter_context(bar)
        done = progress.iteration if self._steps else progress.converged
        self._bar.update(done - self._bar.pos, None if self._steps else progress.iteration)
        self._bar.render_progress()
