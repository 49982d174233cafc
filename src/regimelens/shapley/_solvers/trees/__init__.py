"""Exact SHAP values of tree ensembles.

`layout` puts the splits of an `Ensemble` in the order of a walk, and `engine` runs one of three
kernels on them: `quadrature` for path-dependent values, `masks` or `pairs` for interventional ones.
For symmetric trees those only fill `tables`, in which rows are then looked up.
`solver` joins them to a game, and loads numba only when a model needs it.
"""
