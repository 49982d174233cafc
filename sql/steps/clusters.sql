cluster_counts AS (
    SELECT regime, count(DISTINCT h3) AS n_clusters
    FROM hash_3
    WHERE NOT faulty AND NOT dropped
    GROUP BY regime
),

-- A cluster is a block of its own, unless its regime has too many.
clustered_rows AS NOT MATERIALIZED (
    SELECT
        hash_3.*,
        CASE WHEN n_clusters <= {{ cluster_buckets }} THEN {{ blocks }} + h3 ELSE mod(h3, {{ cluster_buckets }}) END AS bucket
    FROM hash_3
    LEFT JOIN cluster_counts ON cluster_counts.regime = hash_3.regime
)
