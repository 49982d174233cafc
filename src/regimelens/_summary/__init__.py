"""A summary of SHAP values by regime: what it keeps, what it tells, and how it is stored."""
