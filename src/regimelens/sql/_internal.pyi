from ._database import macros as macros
