"""Exact SHAP values of any function, from its predictions for every coalition."""
