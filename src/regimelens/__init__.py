"""What drives my model in each regime, did that change, and how sure can I be?"""

# Names load on first use, so that importing the package loads no engine.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
