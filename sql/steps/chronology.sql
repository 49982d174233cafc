-- `label_time` puts labels such as Mar 2024, Q1 2024 and 03/2024 in order. It is 0 for a label that
-- names no time.
spelt_labels AS (
    SELECT *, ' ' || lower(CAST(regime AS VARCHAR)) || ' ' AS label_text
    FROM {{ previous }}
),

label_parts AS (
    SELECT
        *,
        CASE WHEN {{ matches("label_text", "'^ -?(0|[1-9][0-9]{0,29})([.][0-9]+)? $'") }}
            THEN CAST(trim(label_text) AS DOUBLE)
        END AS label_number,
        CASE left({{ extract("label_text", "'[^a-z](jan|january|feb|february|mar|march|apr|april|may|jun|june|jul|july|aug|august|sep|sept|september|oct|october|nov|november|dec|december)[^a-z]'") }}, 3)
            WHEN 'jan' THEN 1 WHEN 'feb' THEN 2 WHEN 'mar' THEN 3 WHEN 'apr' THEN 4
            WHEN 'may' THEN 5 WHEN 'jun' THEN 6 WHEN 'jul' THEN 7 WHEN 'aug' THEN 8
            WHEN 'sep' THEN 9 WHEN 'oct' THEN 10 WHEN 'nov' THEN 11 WHEN 'dec' THEN 12
        END AS named_month,
        CAST({{ extract("label_text", "'[^0-9](19[0-9]{2}|2[01][0-9]{2})[^0-9]'") }} AS BIGINT) AS long_year,
        CAST({{ extract("label_text", "'[a-z]-([0-9]{2}) $'") }} AS BIGINT) AS short_year,
        CAST({{ extract("label_text", "'[^0-9]([0-9]{1,2})[^0-9]'") }} AS BIGINT) AS first_part,
        CAST({{ extract("label_text", "'[^0-9][0-9]{1,2}[^0-9]([0-9]{1,2})[^0-9]'") }} AS BIGINT) AS second_part,
        {{ matches("label_text", "'^ [0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4} .*$'") }} AS ends_in_year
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
)
