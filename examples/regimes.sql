-- What drives a model in calm markets and in a crisis, in SQL alone. From the repository's root:
--
--     duckdb < examples/regimes.sql

.read sql/duckdb/macros.sql

-- Made-up SHAP values, one row a day. Volatility takes over in the crisis.
CREATE TEMP TABLE shap AS
SELECT
    DATE '2024-01-01' + CAST(i AS INTEGER) AS day,
    CASE WHEN i < 300 THEN 'calm' ELSE 'crisis' END AS regime,
    3 * sin(i) AS rate,
    2 * cos(1.7 * i) AS momentum,
    CASE WHEN i < 300 THEN 1 ELSE 6 END * sin(2.3 * i) AS volatility
FROM range(400) AS days (i);

FROM regime_sample_sizes('shap', 'regime');

FROM per_regime_rankings('shap', 'regime');

-- The macros read views and files too, and `features` picks the columns.
FROM per_regime_importance('shap', 'regime', features := ['rate', 'volatility']);

FROM regime_stability('shap', 'regime');
