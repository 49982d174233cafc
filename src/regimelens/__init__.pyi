from ._errors import RegimelensError as RegimelensError
from ._errors import RegimelensWarning as RegimelensWarning
from . import shapley as shapley
from .shapley._explain import Explanation as Explanation
from .shapley._explain import explain as explain
from .shapley._games import exact_cooperative_shapley as exact_cooperative_shapley
