"""Exact Shapley values from a table of coalitions, checks of their axioms, and models' files."""

# Names load on first use, so that the command line can list the methods without loading NumPy.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
