"""Exit codes, and the one-line messages that go with them."""

from enum import IntEnum

import click


class Exit(IntEnum):
    OK = 0
    SYSTEM = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    MISMATCH = 4
    INTERRUPTED = 130


class Failure(click.ClickException):
    """Raise this to end a command with a message and an exit code."""

    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code


def say(label: str, message: object) -> None:
    """Write one line to standard error, with no control character that a file could plant."""
    line = " ".join(str(message).split())
    click.echo(f"{label}: {''.join(c if c.isprintable() else '?' for c in line)}", err=True)
