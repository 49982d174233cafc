"""Labels that a reader would take for one, because only case, spacing or Unicode form differs."""

import polars as pl

TWINS_DIFFER = "differ only in letter case, spacing or Unicode form"


def folded(labels: pl.Expr) -> pl.Expr:
    """Labels in a form in which twins are equal."""
    return labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
