-- How far the rankings of every two regimes agree, the earlier first.
WITH {{ steps }},

centred_ranks AS (
    SELECT
        *,
        dense_rank() OVER (ORDER BY regime_start, label_time, regime) AS regime_order,
        average_rank - avg(average_rank) OVER (PARTITION BY {{ regime }}) AS centred
    FROM dated
),

pairs AS (
    SELECT
        a.regime AS regime_a,
        b.regime AS regime_b,
        a.regime_order AS order_a,
        b.regime_order AS order_b,
        max(a.n_dropped) AS n_dropped,
        sum(a.centred * b.centred)
            / sqrt(nullif(sum(a.centred * a.centred) * sum(b.centred * b.centred), 0)) AS spearman_rho
    FROM centred_ranks AS a
    JOIN centred_ranks AS b ON a.feature_order = b.feature_order AND a.regime_order < b.regime_order
    GROUP BY a.regime, b.regime, a.regime_order, b.regime_order
)

SELECT
    regime_a,
    regime_b,
    spearman_rho,
    CASE
        WHEN spearman_rho > 0.6 THEN 'stable'
        WHEN spearman_rho > 0.3 THEN 'moderately stable'
        WHEN spearman_rho IS NOT NULL THEN 'unstable'
    END AS band{{ n_dropped }}
FROM pairs
ORDER BY order_a, order_b
