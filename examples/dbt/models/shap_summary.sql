-- Sums by regime, block and feature, for Summary.from_frame.
WITH input_rows AS NOT MATERIALIZED (
    -- Times are microseconds since 1970, whatever the session's zone. A missing value becomes NaN,
    -- which no sum can skip.
    SELECT
        CASE WHEN isfinite(src."scored_at") THEN epoch_us(src."scored_at") END AS key_1,
        CAST(CASE WHEN isfinite(src."scored_at") THEN epoch_us(src."scored_at") END AS DOUBLE) AS t,
        CAST(NULL AS BIGINT) AS unit,
        1 AS w,
        coalesce(CAST(src."wind" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS x_1,
        coalesce(CAST(src."hour" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS x_2,
        coalesce(CAST(src."carrier" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS x_3
    FROM (SELECT * FROM (
SELECT * FROM {{ ref("shap") }}
) AS src WHERE (
{% if is_incremental() %}
CAST(scored_at AS DATE) > (
    SELECT coalesce(CAST(make_timestamp(CAST(max(block) AS BIGINT)) AS DATE), DATE '-infinity') FROM {{ this }}
)
{% else %} TRUE {% endif %}
)) AS src
),

keyed_rows AS NOT MATERIALIZED (
    SELECT
        *,
        strftime(CAST(make_timestamp(key_1) AS DATE), '%Y-Q') || quarter(CAST(make_timestamp(key_1) AS DATE)) AS part_1
    FROM input_rows
),

labelled_rows AS NOT MATERIALIZED (
    SELECT
        *,
        part_1 AS regime,
        0 AS split,  -- Tells ('a / b', 'c') from ('a', 'b / c').
        FALSE AS stray  -- Outside every period.
    FROM keyed_rows
),

shap_rows AS NOT MATERIALIZED (
    SELECT
        *,
        FALSE AS dropped,
        regime IS NULL OR t IS NULL OR w < 0 AS faulty
    FROM labelled_rows
),

-- A row's SHAP values add up to its score, from which its prediction and its loss follow.
scored_1 AS NOT MATERIALIZED (
    SELECT
        *,
        x_1
            + x_2
            + x_3 AS role_added
    FROM shap_rows
),

scored_2 AS NOT MATERIALIZED (
    SELECT
        *,
        CASE WHEN abs(role_added) BETWEEN 1e-70 AND 1e70 THEN role_added ELSE 0 END AS role_total
    FROM scored_1
),

time_gaps AS (
    SELECT regime, t - lag(t) OVER (PARTITION BY regime ORDER BY t) AS gap
    FROM (SELECT DISTINCT regime, t FROM scored_2 WHERE NOT faulty AND NOT dropped) AS distinct_times
),

ranked_gaps AS (
    SELECT
        regime,
        gap,
        count(*) OVER (PARTITION BY regime) + 1 - row_number() OVER (PARTITION BY regime ORDER BY gap) AS place,
        sum(gap) OVER (PARTITION BY regime ORDER BY gap ROWS UNBOUNDED PRECEDING) AS tail
    FROM time_gaps
    WHERE gap IS NOT NULL
),

-- A power of two that fills enough slices, or gives each time its own. A long gap counts as one
-- slice, so a stray timestamp cannot collapse the rest. Reading the summary settles the grid.
time_grid AS (
    SELECT
        regime,
        power(
            CAST(2 AS DOUBLE),
            floor(ln(greatest(min(gap), min(tail / (2 * 256 + 1 - place)))) / ln(CAST(2 AS DOUBLE)) - 1e-9)
        ) AS width
    FROM ranked_gaps
    WHERE place <= 2 * 256
    GROUP BY regime
),

sliced_rows AS NOT MATERIALIZED (
    SELECT own.*, floor(t / width) AS slice
    FROM scored_2 AS own
    LEFT JOIN time_grid ON time_grid.regime = own.regime AND NOT dropped
),

blocked_rows AS NOT MATERIALIZED (
    SELECT *, 1 AS margin, slice AS block_id
    FROM sliced_rows
),

-- What is missing is counted, not summed.
usable_rows AS NOT MATERIALIZED (
    SELECT
        regime, dropped, margin, block_id, t, w, role_total, split, stray, faulty,
        CASE WHEN NOT faulty AND abs(x_1) < CAST('inf' AS DOUBLE) THEN x_1 END AS x_1,
        CASE WHEN NOT faulty AND abs(x_2) < CAST('inf' AS DOUBLE) THEN x_2 END AS x_2,
        CASE WHEN NOT faulty AND abs(x_3) < CAST('inf' AS DOUBLE) THEN x_3 END AS x_3
    FROM blocked_rows
),

group_totals AS (
    SELECT
        regime, dropped, margin, block_id,
        count(*) AS n_rows,
        count(CASE WHEN faulty THEN 1 END) AS n_faulty,
        CAST(count(*) AS DOUBLE) AS total_weight,
        CAST(count(*) AS DOUBLE) AS weight_squared,
        min(t) AS first_time,
        0 AS n_stray,
        0 AS least_split,
        0 AS most_split,
        CAST(coalesce(sum((role_total * role_total)), CAST('0.0' AS DOUBLE)) AS DOUBLE) AS sum_total_squares,
        sum(abs(x_1)) AS sum_abs_1,
        sum(x_1) AS sum_signed_1,
        var_pop(x_1) * count(*) AS sum_centred_squares_1,
        CAST(count(x_1) AS DOUBLE) AS n_present_1,
        sum(abs(x_2)) AS sum_abs_2,
        sum(x_2) AS sum_signed_2,
        var_pop(x_2) * count(*) AS sum_centred_squares_2,
        CAST(count(x_2) AS DOUBLE) AS n_present_2,
        sum(abs(x_3)) AS sum_abs_3,
        sum(x_3) AS sum_signed_3,
        var_pop(x_3) * count(*) AS sum_centred_squares_3,
        CAST(count(x_3) AS DOUBLE) AS n_present_3
    FROM usable_rows
    GROUP BY regime, dropped, margin, block_id
),

feature_totals AS (
    SELECT
        regime, dropped, margin, block_id, n_rows, n_faulty, total_weight, weight_squared, first_time, n_stray, least_split, most_split, sum_total_squares,
        unnest(range(1, 3 + 1)) AS feature_order,
        unnest(['wind', 'hour', 'carrier']) AS feature,
        unnest([sum_abs_1, sum_abs_2, sum_abs_3]) AS sum_abs,
        unnest([sum_signed_1, sum_signed_2, sum_signed_3]) AS sum_signed,
        unnest([sum_centred_squares_1, sum_centred_squares_2, sum_centred_squares_3]) AS sum_centred_squares,
        unnest([n_present_1, n_present_2, n_present_3]) AS n_present
    FROM group_totals
),

-- `problem` is null, or says why a line must not be used.
checked_totals AS (
    SELECT
        *,
        CAST(sum(CASE WHEN dropped AND feature_order = 1 THEN n_rows ELSE 0 END) OVER () AS BIGINT) AS n_dropped,
        CASE
            WHEN n_stray > 0
                THEN 'regimelens: some rows have a time outside every period. Widen the periods, or set outside.'
            WHEN min(least_split) OVER (PARTITION BY regime) <> max(most_split) OVER (PARTITION BY regime)
                THEN 'regimelens: different regimes share the label ' || CAST(regime AS VARCHAR) || '. Combine the keys yourself.'
            ELSE NULL
        END AS problem
    FROM feature_totals
),

kept_totals AS (
    SELECT *, min(first_time) OVER (PARTITION BY regime) AS regime_start
    FROM checked_totals
    WHERE NOT dropped
),

ordered_totals AS (
    SELECT *, dense_rank() OVER (ORDER BY regime_start, regime) AS regime_number
    FROM kept_totals
)

SELECT
    3 AS format_version,
    'timestamps' AS basis,
    'scored_at' AS block_column,
    FALSE AS weighted,
    TRUE AS signed,
    n_dropped,
    regime,
    CASE WHEN regime_start IS NULL OR TRUE THEN 0 ELSE regime_number END AS regime_order,
    CAST(sum(n_rows) OVER (PARTITION BY regime, margin, feature_order) AS BIGINT) AS regime_rows,
    feature,
    feature_order,
    CASE WHEN margin = 1 AND TRUE THEN first_time ELSE CAST(block_id AS DOUBLE) END AS block,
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
    CAST(NULL AS VARCHAR) AS about_method,
    CAST(NULL AS VARCHAR) AS about_scale,
    CAST(NULL AS VARCHAR) AS about_output,
    CAST(NULL AS VARCHAR) AS about_model,
    CAST(NULL AS VARCHAR) AS about_background,
    CAST(NULL AS VARCHAR) AS about_fingerprint,
    CAST(NULL AS VARCHAR) AS about_background_id,
    '[{"name":"scored_at","kind":"period","zone":null}]' AS regime_keys,
    CAST(NULL AS VARCHAR) AS key_lengths,
    sum_total_squares,
    CAST(NULL AS DOUBLE) AS sum_base,
    CAST(NULL AS DOUBLE) AS sum_predicted,
    CAST(NULL AS DOUBLE) AS sum_predicted_squares
FROM ordered_totals

