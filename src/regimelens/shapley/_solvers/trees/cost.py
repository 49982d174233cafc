"""The size from which a tree is costly. The limits need it without loading the kernels."""

# In a tree with more leaves than this, nearly every pair of rows needs a walk of its own.
LARGE_TREE = 1000
