-- Each feature in each regime beside the baseline. This describes, and tests nothing.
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
    FROM (
SELECT * FROM {{ ref("shap") }}
) AS src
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

group_totals AS (
    SELECT
        regime, dropped,
        count(*) AS n_rows,
        count(CASE WHEN faulty THEN 1 END) AS n_faulty,
        CAST(count(*) AS DOUBLE) AS total_weight,
        CAST(count(*) AS DOUBLE) AS weight_squared,
        min(t) AS first_time,
        0 AS n_stray,
        0 AS least_split,
        0 AS most_split,
        sum(abs(x_1)) AS sum_abs_1,
        sum(abs(x_2)) AS sum_abs_2,
        sum(abs(x_3)) AS sum_abs_3
    FROM shap_rows
    GROUP BY regime, dropped
),

feature_totals AS (
    SELECT
        regime, dropped, n_rows, n_faulty, total_weight, weight_squared, first_time, n_stray, least_split, most_split,
        unnest(range(1, 3 + 1)) AS feature_order,
        unnest(['wind', 'hour', 'carrier']) AS feature,
        unnest([sum_abs_1, sum_abs_2, sum_abs_3]) AS sum_abs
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

complete_totals AS (
    SELECT
        regime, regime_start, feature, feature_order, n_rows, n_dropped, total_weight, sum_abs,
        CASE
            WHEN problem IS NOT NULL THEN problem
            WHEN n_faulty > 0
                THEN 'regimelens: some rows have a missing label, or a missing or negative weight. Repair or drop them.'
            WHEN NOT abs(sum_abs) < CAST('inf' AS DOUBLE)
                THEN 'regimelens: missing values (null, NaN or infinite) in ' || feature || '. Repair them, or set missing to drop or zero.'
        END AS problem
    FROM kept_totals
),

means AS (
    SELECT
        regime, regime_start, feature, feature_order, n_dropped,
        sum_abs / nullif(total_weight, 0) AS mean_abs,
        CASE
            WHEN problem IS NOT NULL THEN problem
            WHEN total_weight = 0
                THEN 'regimelens: the weights of ' || CAST(regime AS VARCHAR) || ' are all zero. Leave those rows out.'
            WHEN n_rows < 2
                THEN 'regimelens: regime ' || CAST(regime AS VARCHAR) || ' has 1 observation, and 2 are required. Merge or drop it.'
        END AS problem
    FROM complete_totals
),

importances AS (
    SELECT *, CASE WHEN problem IS NULL THEN mean_abs ELSE error(problem) END AS importance
    FROM means
),

placed AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY regime ORDER BY importance DESC, feature_order) AS place,
        lag(importance) OVER (PARTITION BY regime ORDER BY importance DESC, feature_order) AS above
    FROM importances
),

-- Close neighbours are tied, so that the order of summation never decides a rank.
tied AS (
    SELECT
        *,
        count(CASE WHEN above - importance > 1e-10 * above THEN 1 END) OVER (PARTITION BY regime ORDER BY place) AS tie
    FROM placed
),

ranked AS (
    SELECT *, avg(CAST(place AS DOUBLE)) OVER (PARTITION BY regime, tie) AS average_rank
    FROM tied
),

-- `label_time` puts labels such as Mar 2024, Q1 2024 and 03/2024 in order. It is 0 for a label that
-- names no time.
spelt_labels AS (
    SELECT *, ' ' || lower(CAST(regime AS VARCHAR)) || ' ' AS label_text
    FROM ranked
),

label_parts AS (
    SELECT
        *,
        CASE WHEN regexp_matches(label_text, '^ -?(0|[1-9][0-9]{0,29})([.][0-9]+)? $')
            THEN CAST(trim(label_text) AS DOUBLE)
        END AS label_number,
        CASE left(nullif(regexp_extract(label_text, '[^a-z](jan|january|feb|february|mar|march|apr|april|may|jun|june|jul|july|aug|august|sep|sept|september|oct|october|nov|november|dec|december)[^a-z]', 1), ''), 3)
            WHEN 'jan' THEN 1 WHEN 'feb' THEN 2 WHEN 'mar' THEN 3 WHEN 'apr' THEN 4
            WHEN 'may' THEN 5 WHEN 'jun' THEN 6 WHEN 'jul' THEN 7 WHEN 'aug' THEN 8
            WHEN 'sep' THEN 9 WHEN 'oct' THEN 10 WHEN 'nov' THEN 11 WHEN 'dec' THEN 12
        END AS named_month,
        CAST(nullif(regexp_extract(label_text, '[^0-9](19[0-9]{2}|2[01][0-9]{2})[^0-9]', 1), '') AS BIGINT) AS long_year,
        CAST(nullif(regexp_extract(label_text, '[a-z]-([0-9]{2}) $', 1), '') AS BIGINT) AS short_year,
        CAST(nullif(regexp_extract(label_text, '[^0-9]([0-9]{1,2})[^0-9]', 1), '') AS BIGINT) AS first_part,
        CAST(nullif(regexp_extract(label_text, '[^0-9][0-9]{1,2}[^0-9]([0-9]{1,2})[^0-9]', 1), '') AS BIGINT) AS second_part,
        regexp_matches(label_text, '^ [0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4} .*$') AS ends_in_year
    FROM spelt_labels
),

settled_labels AS (
    SELECT
        *,
        count(label_number) OVER () = count(*) OVER () AS all_numbers,
        coalesce(long_year, CASE WHEN named_month IS NOT NULL THEN 1969 + mod(short_year + 31, 100) END) AS label_year,
        ends_in_year AND max(first_part) OVER (PARTITION BY ends_in_year) > 12 AS day_first,
        CASE WHEN ends_in_year AND regime_start IS NULL
            AND max(greatest(first_part, second_part)) OVER (PARTITION BY ends_in_year) <= 12
            AND min(first_part) OVER (PARTITION BY ends_in_year) < max(first_part) OVER (PARTITION BY ends_in_year)
            AND min(second_part) OVER (PARTITION BY ends_in_year) < max(second_part) OVER (PARTITION BY ends_in_year)
            THEN 'regimelens: the label ' || CAST(regime AS VARCHAR)
                || ' may begin with its day or its month, so the order of the regimes is unknown. Cast the labels to dates.'
        END AS order_problem
    FROM label_parts
),

timed_labels AS (
    SELECT
        regime, regime_start, feature, feature_order, n_dropped, importance, average_rank,
        order_problem AS problem,
        CASE
            WHEN all_numbers THEN label_number
            WHEN label_year IS NULL THEN 0
            WHEN named_month IS NOT NULL THEN 10000 * label_year + 100 * named_month + coalesce(first_part, 0)
            WHEN day_first THEN 10000 * label_year + 100 * second_part + first_part
            ELSE 10000 * label_year + 100 * coalesce(first_part, 0) + coalesce(second_part, 0)
        END AS label_time
    FROM settled_labels
),

dated AS (
    SELECT *
    FROM timed_labels
    WHERE CASE WHEN problem IS NULL THEN 1 ELSE error(problem) END = 1
),

totalled AS (
    SELECT
        *,
        sum(importance) OVER (PARTITION BY regime) AS total,
        CAST(regime AS VARCHAR) = '2024-Q1' AS is_baseline
    FROM dated
),

shares AS (
    SELECT
        *,
        importance / nullif(total, 0) AS share_of_total,
        CASE WHEN count(CASE WHEN is_baseline THEN 1 END) OVER () = 0
            THEN 'regimelens: there is no regime ' || '2024-Q1' || '. Write the baseline like '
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
    sum(abs(share_b - share_a)) OVER (PARTITION BY regime) / 2 AS share_shift,
    magnitude_ratio
FROM pairs
WHERE CASE WHEN problem IS NULL THEN 1 ELSE error(problem) END = 1
ORDER BY regime_start, label_time, regime, feature_order
