"""The `regimelens` command. Only the option parser loads before a command runs."""

from .main import main

__all__ = ["main"]
