-- Sums by regime, block and feature, for Summary.from_frame.
WITH {{ steps }},

ordered_totals AS (
    SELECT *, dense_rank() OVER (ORDER BY regime_start, regime) AS regime_number
    FROM kept_totals
)

SELECT
    {{ format_version }} AS format_version,
    {{ basis }} AS basis,
    {{ block_column }} AS block_column,
    {{ weighted }} AS weighted,
    TRUE AS signed,
    n_dropped,
    regime,
    CASE WHEN regime_start IS NULL OR {{ by_time }} THEN 0 ELSE regime_number END AS regime_order,
    CAST(sum(n_rows) OVER (PARTITION BY {{ regime }}, margin, feature_order) AS BIGINT) AS regime_rows,
    feature,
    feature_order,
    CASE WHEN margin = 1 AND {{ by_time }} THEN first_time ELSE CAST(block_id AS DOUBLE) END AS block,
    CASE WHEN problem IS NULL THEN n_rows ELSE error(problem) END AS n_rows,
    total_weight AS weight,
    weight_squared,
    sum_abs,
    sum_signed,
    sum_centred_squares,
    n_rows AS n_reported,
    CAST(0 AS DOUBLE) AS sum_slack,
    CAST(n_rows - n_present AS BIGINT) AS n_missing,
    regime_start,
    margin,
    CAST(0 AS DOUBLE) AS block_width,
    max(margin) OVER () AS n_margins,
    max(regime_number) OVER () AS n_regimes,
    max(feature_order) OVER () AS n_features,
    sum(CASE WHEN margin = 1 THEN sum_abs END) OVER () AS part_sum,
    min(regime_start) OVER () AS part_start,
    {{ about }},
    {{ regime_keys }} AS regime_keys,
    {{ key_lengths }} AS key_lengths{% for column in further_sums %},
    {{ column }}{% endfor %}

FROM ordered_totals
{% if has_products %}
LEFT JOIN (SELECT product_regime, feature_order AS product_order, products FROM feature_products) AS listed
    ON product_regime = regime AND product_order = feature_order
{% endif %}
