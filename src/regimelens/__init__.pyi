from ._errors import RegimelensError as RegimelensError
from ._errors import RegimelensWarning as RegimelensWarning
