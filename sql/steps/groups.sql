-- A group with a member that no row has, or with the name of another feature, is spoilt.
grouped_entries AS (
    SELECT
        regime, t, unit, {{ roles }}, split, stray, faulty, dropped, feature,
        CASE WHEN count(*) = {{ group_size }} THEN sum(x) ELSE CAST('NaN' AS DOUBLE) END AS x
    FROM entries
    GROUP BY row_id, regime, t, unit, {{ roles }}, split, stray, faulty, dropped, feature
)
