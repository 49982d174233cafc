"""The rows that a model is given, whether an array, a sparse matrix or a frame."""
