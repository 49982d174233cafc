"""Exact Shapley values from a table of coalitions, and checks of the axioms that define them."""

from regimelens.shapley._axioms import AxiomReport, check_axioms
from regimelens.shapley._table import from_table

__all__ = ["AxiomReport", "check_axioms", "from_table"]
