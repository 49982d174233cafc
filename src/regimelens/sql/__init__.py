"""The same numbers from inside a database, with no rows leaving it."""

from ._database import install, summarize
from ._render import render

__all__ = ["install", "render", "summarize"]
