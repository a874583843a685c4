"""The `fxsvd` command. Each subcommand imports the engine when it runs, so help starts at once."""

from fxsvd.cli.group import main

__all__ = ["main"]
