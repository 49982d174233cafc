"""Spark ML, whose models are refused: they live in the JVM, and predict one vector at a time."""

from typing import Any, NoReturn

from ..._base import RegimelensError
from .classes import inherits
from .reader import Reader


def _refuse(model: Any) -> NoReturn:
    raise RegimelensError(
        f"{type(model).__name__} is a model of Spark ML, which regimelens cannot run. Pass a model "
        "that predicts in Python, such as get_booster() of XGBoost's Spark model. Or compute its "
        "SHAP values in Spark, and summarize those with layouts.vector."
    )


READER = Reader(
    recognises=lambda model: inherits(model, "pyspark", "Transformer", "Estimator"),
    read=_refuse,
    adapter=_refuse,
)
