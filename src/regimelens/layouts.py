"""How SHAP values are laid out. Pass a layout wherever feature names go."""

from ._plan import catboost, columns, lightgbm, long, shap, top_k, vector, xgboost

__all__ = ["catboost", "columns", "lightgbm", "long", "shap", "top_k", "vector", "xgboost"]
