"""Readers, which turn an object of some library into a `model.Model`.

`readers.py` holds their table. The solvers see only the `Model`.
"""
