-- A bias line shows that its row exists, which in a sparse table no other line may do.
all_rows AS (
    SELECT DISTINCT row_id, regime, t, unit, {{ roles }}, split, stray, faulty, dropped
    FROM shap_rows
    WHERE NOT (is_bias AND (faulty OR row_id IS NULL))
),

-- Where a row's lines differ in time, cluster or weight, an absent value is not a zero.
checked_rows AS (
    SELECT *, count(*) OVER (PARTITION BY CAST(row_id AS VARCHAR), {{ regime }}) > 1 AS torn
    FROM all_rows
),

-- Every row gets an empty line for every feature, so that an absent value cannot go unseen.
padded_lines AS (
    SELECT row_id, regime, t, unit, {{ roles }}, split, stray, faulty, dropped, item, x, 1 AS n_lines, FALSE AS torn
    FROM shap_rows
    WHERE NOT is_bias
    UNION ALL
    SELECT row_id, regime, t, unit, {{ roles }}, split, stray, faulty, dropped, item, 0, 0, torn
    FROM checked_rows
    CROSS JOIN (SELECT DISTINCT item FROM shap_rows WHERE NOT is_bias) AS all_items
),

entries AS (
    SELECT
        row_id, regime, t, unit, {{ roles }}, split, stray, faulty,
        count(CASE WHEN dropped THEN 1 END) > 0 AS dropped,
        {{ item_feature }} AS feature,
        CASE
            WHEN sum(n_lines) = 1 THEN sum(x)
            WHEN sum(n_lines) = 0 AND count(CASE WHEN torn THEN 1 END) = 0 THEN {{ absent }}
            ELSE CAST('NaN' AS DOUBLE)
        END AS x
    FROM padded_lines
    GROUP BY row_id, regime, t, unit, {{ roles }}, split, stray, faulty, item
)
