"""The group of subcommands, and the one place where errors become messages and exit codes."""

import errno
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

import fxsvd
from fxsvd.cli.eig import eig
from fxsvd.cli.progress import say_compiling
from fxsvd.cli.status import Exit, Failure, say
from fxsvd.cli.svd import svd
from fxsvd.cli.vectors import vectors
from fxsvd.cli.verify import verify
from fxsvd.cli.witness import witness
from fxsvd.errors import ConvergenceError, FxDeviceError, FxError
from fxsvd.exact.compiling import before_first_compile

_WRONG_PATH = (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EACCES, errno.ENAMETOOLONG)


@click.group(
    commands=[svd, eig, verify, witness, vectors],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(fxsvd.__version__, message="fxsvd %(version)s")
def commands() -> None:
    """Truncated SVD and symmetric eigenproblems, with the same bits on every machine.

    Exit codes: 0 success, 1 system failure, 2 bad input, 3 not converged, 4 mismatch.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        with before_first_compile(say_compiling):
            code = commands.main(arguments, "fxsvd", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        code = Exit.BAD_INPUT
    except (click.ClickException, click.Abort, FxError, OSError, MemoryError) as error:
        code, message = _outcome(error)
        say("error", message)
        for note in getattr(error, "__notes__", ()):
            say("note", note)
    sys.exit(int(code or Exit.OK))


def _outcome(error: Exception) -> tuple[Exit, str]:
    match error:
        case Failure():
            return error.code, error.message
        case click.ClickException():
            return Exit.BAD_INPUT, error.format_message()
        case click.Abort():
            return Exit.INTERRUPTED, "interrupted"
        case ConvergenceError():
            return Exit.NOT_CONVERGED, str(error)
        case MemoryError() | ImportError() | FxDeviceError():
            return Exit.SYSTEM, str(error) or "out of memory"
        case OSError():
            code = Exit.BAD_INPUT if error.errno in _WRONG_PATH else Exit.SYSTEM
            return code, f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return Exit.BAD_INPUT, str(error)
