"""The public functions and classes."""

# The stub beside this file lists what other packages may import. Each name loads on first use.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
