"""What the other packages take from this one beyond its public names, as the stub lists it."""

# Each name loads on first use, so that a caller pays only for what it takes.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__package__, __file__)
