from ._games.axioms import AxiomReport as AxiomReport
from ._games.axioms import check_axioms as check_axioms
from ._games.table import from_table as from_table
from ._models.files import load_model as load_model
