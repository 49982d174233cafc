"""A search or a frozen model, whose output is that of the estimator inside it."""

from .classes import library_of
from .estimators import estimator_adapter, is_wrapper, wrapped_by
from .reader import Reader
from .readers import is_fitted, learnt_categories, read_model

READER = Reader(
    library="sklearn",
    recognises=is_wrapper,
    can_read=lambda wrapper: library_of(wrapper) == "sklearn",
    read=lambda wrapper: read_model(wrapped_by(wrapper)),
    is_fitted=lambda wrapper: is_fitted(wrapped_by(wrapper)),
    adapter=estimator_adapter,
    categories=lambda wrapper, rows: learnt_categories(wrapped_by(wrapper), rows),
)
