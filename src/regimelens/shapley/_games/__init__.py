"""Cooperative games that know nothing of models: their exact values, and the axioms."""
