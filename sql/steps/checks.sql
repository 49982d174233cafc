-- `problem` is null, or says why a line must not be used.
checked_totals AS (
    SELECT
        *,
        CAST(sum(CASE WHEN dropped AND feature_order = 1 THEN n_rows ELSE 0 END) OVER () AS BIGINT) AS n_dropped,
        CASE
            WHEN n_stray > 0
                THEN 'regimelens: some rows have a time outside every period. Widen the periods, or set outside.'
            WHEN min(least_split) OVER (PARTITION BY {{ regime }}) <> max(most_split) OVER (PARTITION BY {{ regime }})
                THEN 'regimelens: different regimes share the label ' || CAST(regime AS VARCHAR) || '. Combine the keys yourself.'
{% if drops_missing %}
            WHEN min(CASE WHEN emptied THEN 0 ELSE 1 END) OVER () = 0
                THEN 'regimelens: every row of ' || min(CASE WHEN emptied THEN CAST(regime AS VARCHAR) END) OVER ()
                    || ' has something missing, so dropping would leave the whole regime out. Repair those rows, or filter them out.'
{% endif %}
{% if has_weights %}
            WHEN total_weight > 0 AND n_faulty = 0
                AND sum(abs(total_weight)) OVER (PARTITION BY {{ regime }}, dropped, feature_order) NOT BETWEEN {{ weight_bounds }}
                THEN 'regimelens: the weights of ' || CAST(regime AS VARCHAR) || ' are too large or too small. Multiply all by one number that brings them near 1.'
{% endif %}
            ELSE {{ layout_problem }}
        END AS problem
{% if drops_missing %}
    FROM (
        SELECT *, regime IS NOT NULL AND min(CASE WHEN dropped THEN 1 ELSE 0 END) OVER (PARTITION BY {{ regime }}) = 1 AS emptied
        FROM {{ previous }}
    ) AS marked_totals
{% else %}
    FROM {{ previous }}
{% endif %}
),

kept_totals AS (
    SELECT *, min(first_time) OVER (PARTITION BY {{ regime }}) AS regime_start
    FROM checked_totals
    WHERE NOT dropped
)
