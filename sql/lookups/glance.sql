-- For each column, what its first cells look like. No row leaves the database.
WITH first_rows AS (
    SELECT
        {{ each("{cell} AS x#") }}
    FROM {{ table }} AS src
    LIMIT {{ first_rows }}
),

totalled_rows AS (
    SELECT
        *,
        {{ total }} AS row_total
    FROM first_rows
),

first_cells AS (
    {{ unpivot("totalled_rows", ["row_total"], ["x"]) }}
),

ranked_cells AS (
    SELECT
        feature_order,
        x,
        CAST(rank() OVER (PARTITION BY feature_order ORDER BY x) AS DOUBLE) AS own_rank,
        CAST(rank() OVER (PARTITION BY feature_order ORDER BY row_total - x) AS DOUBLE) AS other_rank
    FROM first_cells
    WHERE abs(row_total) < CAST('inf' AS DOUBLE)
)

SELECT
    count(DISTINCT x) AS n_distinct,
    count(CASE WHEN x <> 0 THEN 1 END) AS n_nonzero,
    count(CASE WHEN abs(x) < 1e15 AND x <> floor(x) THEN 1 END) AS n_fractions,
    min(x) AS least_value,
    max(x) AS greatest_value,
    covar_pop(own_rank, other_rank) / nullif(stddev_pop(own_rank) * stddev_pop(other_rank), 0) AS agreement
FROM ranked_cells
GROUP BY feature_order
ORDER BY feature_order
