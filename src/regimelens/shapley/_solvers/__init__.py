"""The methods by which a model's Shapley values are computed, a module for each.

`methods.py` holds their table. `trees`, `enumeration` and `sums` are the machinery that they share.
"""
