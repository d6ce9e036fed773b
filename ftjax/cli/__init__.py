"""The `ftjax` command."""

from ftjax.cli.app import main

__all__ = ["main"]
