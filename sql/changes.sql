-- Each feature in each regime beside the baseline. This describes, and tests nothing.
WITH {{ steps }},

totalled AS (
    SELECT
        *,
        sum(importance) OVER (PARTITION BY {{ regime }}) AS total,
        CAST(regime AS VARCHAR) = {{ baseline }} AS is_baseline
    FROM dated
),

shares AS (
    SELECT
        *,
        importance / nullif(total, 0) AS share_of_total,
        CASE WHEN count(CASE WHEN is_baseline THEN 1 END) OVER () = 0
            THEN 'regimelens: there is no regime ' || {{ baseline }} || '. Write the baseline like '
                || min(CAST(regime AS VARCHAR)) OVER () || '.'
        END AS baseline_problem
    FROM totalled
),

pairs AS (
    SELECT
        a.regime AS regime_a,
        b.regime,
        b.regime_start,
        b.label_time,
        b.feature,
        b.feature_order,
        b.n_dropped,
        b.baseline_problem AS problem,
        a.importance AS importance_a,
        b.importance AS importance_b,
        a.share_of_total AS share_a,
        b.share_of_total AS share_b,
        a.average_rank AS rank_a,
        b.average_rank AS rank_b,
        b.total / nullif(a.total, 0) AS magnitude_ratio
    FROM shares AS b
    LEFT JOIN shares AS a ON a.is_baseline AND a.feature_order = b.feature_order
    WHERE NOT b.is_baseline
)

SELECT
    regime_a,
    regime AS regime_b,
    feature,
    importance_a,
    importance_b,
    importance_b / nullif(importance_a, 0) AS ratio,
    share_a,
    share_b,
    share_b - share_a AS share_change,
    rank_a,
    rank_b,
    sum(abs(share_b - share_a)) OVER (PARTITION BY {{ regime }}) / 2 AS share_shift,
    magnitude_ratio{{ n_dropped }}
FROM pairs
WHERE CASE WHEN problem IS NULL THEN 1 ELSE error(problem) END = 1
ORDER BY regime_start, label_time, regime, feature_order
