-- regimelens for DuckDB. Once these macros are loaded:
--
--     FROM per_regime_rankings('shap', 'regime');
--     FROM regime_changes('shap.parquet', 'regime', 'calm', features := ['rate', 'size']);
--
-- The first argument is a table, a view or a file. Without `features`, they are the columns marked
-- as SHAP values, or else the numeric ones other than the regime, the base value, the prediction
-- and ids. A column that may be no SHAP value is an error, as is a missing value or label.
-- The macros describe, and test nothing: a change that they show may be chance.
--
-- Those whose names begin with an underscore are steps of the others, and may change.

-- The label, and every column that may be a feature or say how the values were made.
CREATE OR REPLACE TEMP MACRO _regimelens_rows(shap_table, regime_column, features) AS TABLE
SELECT
    COLUMNS([regime_column]) AS "regimelens label",
    COLUMNS(lambda c: c = 'regimelens none' OR c LIKE '_%about' OR (
        lower(c) <> lower(regime_column) AND coalesce(list_contains(CAST(features AS VARCHAR[]), c), TRUE)
    ))
-- If no other column is picked, this one lets the query get as far as saying why.
FROM (SELECT *, TRUE AS "regimelens none" FROM query_table(shap_table));

-- One line for each regime and column. Aggregating first leaves only a small table to unpivot.
CREATE OR REPLACE TEMP MACRO _regimelens_totals(shap_table, regime_column, features) AS TABLE
SELECT
    "regimelens label" AS regime,
    "regimelens name" AS name,
    unnest("regimelens sums"),
    list_filter("regimelens about", lambda text: text.name = "regimelens name")[1] AS about
FROM (
    SELECT
        "regimelens label",
        {
            n_rows: count(*),
            n_cells: count(COLUMNS(* EXCLUDE "regimelens label")),
            n_numbers: count(TRY_CAST(COLUMNS(* EXCLUDE "regimelens label") AS DOUBLE)),
            sum_abs: sum(abs(TRY_CAST(COLUMNS(* EXCLUDE "regimelens label") AS DOUBLE))),
            first_abs: abs(TRY_CAST(first(COLUMNS(* EXCLUDE "regimelens label")) AS DOUBLE)),
            type: typeof(first(COLUMNS(* EXCLUDE "regimelens label")))
        },
        [UNPACK({
            name: min(alias(COLUMNS('.about$|^regimelens none$'))),
            low: CAST(min(COLUMNS('.about$|^regimelens none$')) AS VARCHAR),
            high: CAST(max(COLUMNS('.about$|^regimelens none$')) AS VARCHAR)
        })] AS "regimelens about"
    FROM _regimelens_rows(shap_table, regime_column, features)
    GROUP BY "regimelens label"
)
UNPIVOT ("regimelens sums" FOR "regimelens name" IN (COLUMNS(* EXCLUDE ("regimelens label", "regimelens about"))));

CREATE OR REPLACE TEMP MACRO _regimelens_is_base_value(name) AS name IN (
    'base_value', 'base value', 'base.value', 'basevalue',
    'base_values', 'base values', 'base.values', 'basevalues',
    'expected_value', 'expected value', 'expected.value', 'expectedvalue',
    'expected_values', 'expected values', 'expected.values', 'expectedvalues',
    'bias_term', 'bias term', 'bias.term', 'biasterm',
    'bias', '<bias>', 'intercept', '(intercept)', 'baseline_prediction_value'
);

CREATE OR REPLACE TEMP MACRO _regimelens_is_prediction(name) AS name IN (
    'prediction', 'predictions', 'predicted', 'pred', 'y_pred', 'prediction_value',
    'predicted_value', 'model_output', 'predicted_probability', 'shap_sum', 'shap_remaining_total'
);

-- One line for each column of those totals: whether it is `chosen`, and its name as a `feature`.
CREATE OR REPLACE TEMP MACRO _regimelens_roles(totals, regime_column, features) AS TABLE
WITH typed AS (
    SELECT
        name,
        type,
        sum(sum_abs) > 0 AS is_used,
        type = 'VARCHAR' AND 2 * sum(n_numbers) > sum(n_cells) AS is_damaged,
        regexp_matches(type, '^(U?[A-Z]*INT(EGER)?|DECIMAL.*,0\))$') AS is_integer,
        is_integer OR regexp_matches(type, '^(FLOAT|DOUBLE|DECIMAL.*\))$') AS is_numeric,
        -- The sums of whole numbers are whole, and the mean of a constant is its first value.
        is_used AND (
            bool_and(sum_abs = floor(sum_abs))
            OR bool_and(abs(sum_abs / n_rows - first_abs) <= 1e-6 * first_abs)
        ) AS may_be_plain,
        min(about.low) AS least_about,
        max(about.high) AS most_about,
        _regimelens_is_base_value(lower(name)) OR _regimelens_is_prediction(lower(name))
            OR lower(name) IN ('shap_base_value', 'shap_base_values', 'shap_expected_value') AS is_companion,
        (is_integer OR is_damaged) AND regexp_full_match(lower(name), 'id|index|row|row_number|.*_id')
            OR regexp_full_match(name, 'Unnamed: \d+|__index_level_\d+__') AS is_id,
        NOT (is_companion OR is_id) AS is_free
    FROM query_table(totals)
    GROUP BY name, type
),

-- The usual marks of SHAP columns, and whatever prefix `with_shap` put before its base value.
marks AS (
    FROM (VALUES ('shap_', '', FALSE), ('', '_shap', FALSE), ('', '_explanation', FALSE)) AS usual (prefix, suffix, is_ours)
    UNION ALL
    SELECT name[:-11], '', TRUE FROM typed WHERE regexp_matches(name, '.base_value$')
),

-- Each column under each mark. Its `stem` is null unless it has that mark.
stems AS (
    SELECT
        marks.*,
        typed.*,
        CASE
            WHEN starts_with(lower(name), lower(prefix)) AND ends_with(lower(name), suffix)
                THEN nullif(name[len(prefix) + 1 : len(name) - len(suffix)], '')
        END AS stem,
        stem IS NOT NULL AND (list_contains(all_names, lower(stem)) OR lower(stem) = lower(regime_column)) AS has_input,
        stem IS NOT NULL AND is_free AND is_numeric AND NOT (is_ours AND stem = 'base_value') AS counts,
        suffix = '' AND list_contains(all_names, lower(prefix) || 'base_value') AS has_base_value,
        suffix = '' AND list_contains(all_names, lower(prefix) || 'about') AS has_about
    FROM marks, typed, (SELECT list(lower(name)) AS all_names FROM typed)
),

tallies AS (
    SELECT
        prefix,
        suffix,
        is_ours,
        count_if(counts) AS n_marked,
        bool_or(counts AND has_input) AS has_inputs,
        count_if(stem IS NULL AND is_free AND is_numeric AND NOT is_integer) AS n_unmarked
    FROM stems
    GROUP BY prefix, suffix, is_ours
),

-- One column may have a usual mark by chance, unless its input stands beside it.
found AS (
    SELECT *, is_ours OR has_inputs AS strips
    FROM tallies
    WHERE features IS NULL AND CASE
        WHEN is_ours THEN n_marked > 0 AND (has_inputs OR n_unmarked > 0)
        ELSE n_marked > 1 OR has_inputs
    END
    QUALIFY is_ours = max(is_ours) OVER ()
),

verdict AS (
    SELECT
        count(*) > 0 AS has_mark,
        CASE
            WHEN count(*) > 1
                THEN format('this table has several sets of SHAP columns, with the marks {}', string_agg(prefix || suffix, ', ' ORDER BY prefix, suffix))
            WHEN bool_or(NOT strips AND n_unmarked > n_marked)
                THEN format('either the columns marked {} are the SHAP values, or the other numeric ones are', min(prefix || suffix))
        END AS ambiguity
    FROM found
),

marked AS (
    SELECT DISTINCT ON (name)
        name,
        CASE WHEN strips THEN stem END AS stripped,
        strips AND (has_input OR has_about) AS is_vouched_for
    FROM stems
    JOIN found USING (prefix, suffix, is_ours)
    WHERE stem IS NOT NULL AND NOT is_id AND (is_numeric OR stem <> 'about') AND (
        NOT (is_companion OR _regimelens_is_base_value(lower(stem)) OR _regimelens_is_prediction(lower(stem)))
        -- An input may be named like a base value. Then it stands in the table too, or the base
        -- value is there as `with_shap` names it.
        OR lower(stem) <> 'base_value' AND (has_input OR has_base_value)
    )
)

SELECT
    typed.*,
    ambiguity,
    CASE
        WHEN features IS NOT NULL THEN list_contains(CAST(features AS VARCHAR[]), name)
        WHEN has_mark THEN marked.name IS NOT NULL
        ELSE is_free AND (is_numeric OR is_damaged)
    END AS chosen,
    features IS NULL AND is_numeric AND chosen AS is_compared,
    -- A marked column beside its input is what it claims to be, as are all that `with_shap` made.
    coalesce(is_vouched_for, FALSE) AS is_trusted,
    coalesce(stripped, name) AS feature
FROM typed
LEFT JOIN marked USING (name)
CROSS JOIN verdict;

-- The columns that hold only counts, or only a constant for each regime. The rows are read again
-- for this, but only if the sums leave it possible. Any other column varies, and has fractions.
CREATE OR REPLACE TEMP MACRO _regimelens_plain(shap_table, regime_column, features, roles) AS TABLE
WITH regimelens_rows AS (
    SELECT "regimelens label", TRY_CAST(COLUMNS(* EXCLUDE "regimelens label") AS DOUBLE)
    FROM _regimelens_rows(shap_table, regime_column, features)
    WHERE features IS NULL
        AND EXISTS (SELECT 1 FROM query_table(roles) AS r WHERE r.is_compared AND r.may_be_plain)
),

ranges AS (
    SELECT
        name,
        min(cell) AS low,
        max(cell) AS high,
        count_if(cell > 0) AS n_positive,
        bool_and(cell = floor(cell)) AS all_whole
    FROM regimelens_rows
    UNPIVOT (cell FOR name IN (COLUMNS(* EXCLUDE "regimelens label")))
    WHERE name IN (SELECT r.name FROM query_table(roles) AS r WHERE r.may_be_plain)
    GROUP BY name, "regimelens label"
),

by_column AS (
    SELECT
        name,
        coalesce(bool_and(all_whole), FALSE) AS is_whole,
        min(low) >= 0 AND sum(n_positive) >= 10 AS is_positive,
        -- Single precision, or rounding in a sum, leaves this much spread in a constant.
        coalesce(bool_and(high - low <= 1e-6 * abs(high)), FALSE) AS is_constant
    FROM query_table(roles)
    LEFT JOIN ranges USING (name)
    WHERE is_compared AND is_used
    GROUP BY name
)

SELECT
    name,
    is_whole AND is_positive AND bool_or(NOT is_whole) OVER () AS is_count,
    is_constant AND bool_or(NOT is_constant) OVER () AS is_offset
FROM by_column;

-- The columns that, in the first rows, rise or fall exactly with the sum of the others.
CREATE OR REPLACE TEMP MACRO _regimelens_sums(shap_table, regime_column, features, roles) AS TABLE
WITH regimelens_first AS MATERIALIZED (
    SELECT row_number() OVER () AS "regimelens row", TRY_CAST(COLUMNS(* EXCLUDE "regimelens label") AS DOUBLE)
    FROM (
        FROM _regimelens_rows(shap_table, regime_column, features)
        -- This waits for the totals, so that it takes no rows of a stream from them.
        WHERE features IS NULL AND EXISTS (SELECT 1 FROM query_table(roles) AS r WHERE r.is_compared)
        LIMIT 256
    )
),

cells AS (
    SELECT name, own, sum(own) OVER (PARTITION BY "regimelens row") - own AS others
    FROM regimelens_first
    UNPIVOT (own FOR name IN (COLUMNS(* EXCLUDE "regimelens row")))
    WHERE name IN (SELECT r.name FROM query_table(roles) AS r WHERE r.is_compared)
),

-- The first and the last place of a tie add up to twice its average rank.
ranks AS (
    SELECT
        name,
        own,
        rank() OVER by_own + count(*) OVER by_own AS own_rank,
        rank() OVER by_others + count(*) OVER by_others AS others_rank
    FROM cells
    WINDOW by_own AS (PARTITION BY name ORDER BY own), by_others AS (PARTITION BY name ORDER BY others)
),

varying AS (
    SELECT
        name,
        count(DISTINCT own) AS n_distinct,
        corr(own_rank, others_rank) AS rho,
        coalesce(isfinite(rho) AND abs(rho) > 0.999, FALSE) AS follows
    FROM ranks
    GROUP BY name
    HAVING n_distinct > 1
)

-- If all do, they are features that move together.
SELECT name FROM varying QUALIFY follows AND n_distinct >= 10 AND NOT bool_and(follows) OVER ()
UNION ALL
SELECT error('regimelens: these rows can be read only once. Store them in a table, or pass features := [...].')
FROM query_table(roles)
WHERE is_compared AND NOT EXISTS (FROM regimelens_first);

-- Each regime with its `place` in time, from labels such as Mar 2024, Q1 2024 and 03/2024. Those
-- that name no time come first, in their own order.
CREATE OR REPLACE TEMP MACRO _regimelens_chronology(lines) AS TABLE
WITH spelt AS (
    SELECT
        regime,
        ' ' || lower(CAST(regime AS VARCHAR)) || ' ' AS text,
        CASE WHEN regexp_matches(text, '^ -?(0|[1-9][0-9]{0,29})([.][0-9]+)? $') THEN CAST(trim(text) AS DOUBLE) END AS number,
        list_position(
            ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'],
            left(regexp_extract(text, '[^a-z](jan|january|feb|february|mar|march|apr|april|may|jun|june|jul|july|aug|august|sep|sept|september|oct|october|nov|november|dec|december)[^a-z]', 1), 3)
        ) AS month,
        TRY_CAST(regexp_extract(text, '[a-z]-([0-9]{2}) $', 1) AS INTEGER) AS short_year,
        coalesce(
            TRY_CAST(regexp_extract(text, '[^0-9](19[0-9]{2}|2[01][0-9]{2})[^0-9]', 1) AS INTEGER),
            CASE WHEN month IS NOT NULL THEN 1969 + (short_year + 31) % 100 END
        ) AS year,
        TRY_CAST(regexp_extract(text, '[^0-9]([0-9]{1,2})[^0-9]', 1) AS INTEGER) AS one,
        TRY_CAST(regexp_extract(text, '[^0-9][0-9]{1,2}[^0-9]([0-9]{1,2})[^0-9]', 1) AS INTEGER) AS two,
        regexp_matches(text, '^ [0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4} ') AS ends_in_year
    FROM (SELECT DISTINCT regime FROM query_table(lines))
),

settled AS (
    SELECT
        *,
        count(number) OVER () = count(*) OVER () AS all_numbers,
        ends_in_year AND max(one) OVER alike > 12 AS day_first,
        ends_in_year AND max(greatest(one, two)) OVER alike <= 12
            AND min(one) OVER alike < max(one) OVER alike
            AND min(two) OVER alike < max(two) OVER alike AS is_ambiguous
    FROM spelt
    WINDOW alike AS (PARTITION BY ends_in_year)
)

SELECT
    regime,
    row_number() OVER (
        ORDER BY CASE
            WHEN all_numbers THEN number
            WHEN year IS NULL THEN 0
            WHEN month IS NOT NULL THEN 10000 * year + 100 * month + coalesce(one, 0)
            WHEN day_first THEN 10000 * year + 100 * two + one
            ELSE 10000 * year + 100 * coalesce(one, 0) + coalesce(two, 0)
        END, regime
    ) AS place
FROM settled
WHERE CASE
    WHEN is_ambiguous THEN error(format(
        'regimelens: the label {} may begin with its day or its month, so the order of the regimes is unknown. Cast the labels to dates.',
        regime
    ))
    ELSE TRUE
END;

-- Each feature's mean |SHAP| within each regime.
CREATE OR REPLACE TEMP MACRO per_regime_importance(shap_table, regime_column, features := NULL) AS TABLE
WITH regimelens_totals AS MATERIALIZED (FROM _regimelens_totals(shap_table, regime_column, features)),

regimelens_roles AS MATERIALIZED (FROM _regimelens_roles('regimelens_totals', regime_column, features)),

regimelens_doubts AS (
    SELECT
        name,
        CASE
            WHEN is_trusted THEN NULL
            WHEN is_integer AND is_used AND bool_or(NOT is_integer) OVER () THEN 'is an integer beside floats, and may be an id'
            WHEN is_offset THEN 'is constant within each regime, and may be a base value'
            WHEN is_count THEN 'holds only whole numbers, and may be an id or a count'
            WHEN name IN (FROM _regimelens_sums(shap_table, regime_column, features, 'regimelens_roles'))
                THEN 'follows the sum of the other columns, and may be a prediction'
        END AS doubt
    FROM regimelens_roles
    LEFT JOIN _regimelens_plain(shap_table, regime_column, features, 'regimelens_roles') USING (name)
    WHERE is_compared
),

-- What is wrong with the table as a whole.
regimelens_faults AS (
    SELECT
        list(name) FILTER (chosen) AS names,
        list_filter(CAST(features AS VARCHAR[]), lambda f: NOT list_contains(coalesce(names, []), f)) AS unknown,
        list({name: name, one: least_about, other: most_about}) FILTER (least_about < most_about AND NOT is_numeric) AS varied,
        list_filter(varied, lambda about: about.name = 'shap_about'
            OR len(list_filter(names, lambda n: starts_with(n, about.name[:-6]) AND n <> about.name)) > 0)[1] AS mixed,
        string_agg(name || ' ' || doubt, '; ' ORDER BY name) FILTER (chosen) AS doubts,
        min(ambiguity) AS two_readings
    FROM regimelens_roles
    LEFT JOIN regimelens_doubts USING (name)
),

regimelens_checked AS (
    SELECT
        regime,
        feature,
        sum_abs / n_rows AS mean_abs,
        CASE
            WHEN len(unknown) > 0
                THEN format('there is no feature column {}. Check the names.', unknown)
            WHEN regime IS NULL OR (typeof(regime) IN ('FLOAT', 'DOUBLE') AND NOT isfinite(TRY_CAST(regime AS DOUBLE)))
                THEN format('{} rows have a missing label. Fill them in, or leave them out.', n_rows)
            WHEN two_readings IS NOT NULL
                THEN two_readings || '. Name the SHAP columns with features := [...].'
            WHEN names IS NULL
                THEN 'there are no numeric columns that could be features. Check the table, or pass features := [...].'
            WHEN mixed IS NOT NULL
                THEN format('{} says that the values were made in different ways ({}, and {}), so they cannot be compared. Explain all rows the same way.', mixed.name, mixed.one, mixed.other)
            WHEN NOT is_numeric AND (features IS NOT NULL OR NOT is_damaged)
                THEN format('{} is {}, not numeric. Cast it, or leave it out.', name, regimelens_roles.type)
            WHEN NOT is_numeric
                THEN format('{} is text, but mostly holds numbers. Repair it, or pass features.', name)
            WHEN doubts IS NOT NULL
                THEN doubts || '. Name the SHAP columns with features := [...].'
            WHEN n_numbers < n_rows OR NOT isfinite(sum_abs)
                THEN format('missing values (null, NaN or infinite) in {}. Repair or filter them.', name)
            WHEN n_rows < 2
                THEN format('regime {} has 1 observation, and 2 are required. Merge or drop it.', regime)
        END AS problem
    FROM regimelens_totals
    JOIN regimelens_roles USING (name)
    CROSS JOIN regimelens_faults
    WHERE chosen OR names IS NULL
)

SELECT
    regime,
    feature,
    CASE WHEN problem IS NULL THEN mean_abs ELSE error('regimelens: ' || problem) END AS importance
FROM regimelens_checked
ORDER BY regime, feature;

-- The features of each regime, ranked from 1 for the most important.
CREATE OR REPLACE TEMP MACRO per_regime_rankings(shap_table, regime_column, features := NULL) AS TABLE
WITH regimelens_placed AS (
    SELECT *, row_number() OVER falling AS place, lag(importance) OVER falling AS above
    FROM per_regime_importance(shap_table, regime_column, features := features)
    WINDOW falling AS (PARTITION BY regime ORDER BY importance DESC, feature)
),

-- Neighbours within 1e-10 are tied, so that the order of summation never decides a rank.
tied AS (
    SELECT
        *,
        count(*) FILTER (above - importance > 1e-10 * above) OVER (PARTITION BY regime ORDER BY place) AS tie
    FROM regimelens_placed
)

SELECT regime, feature, importance, avg(place) OVER (PARTITION BY regime, tie) AS rank
FROM tied
ORDER BY regime, place;

-- The number of rows in each regime.
CREATE OR REPLACE TEMP MACRO regime_sample_sizes(shap_table, regime_column, small_sample_threshold := 10) AS TABLE
SELECT
    regime,
    CASE
        WHEN regime IS NULL OR (typeof(regime) IN ('FLOAT', 'DOUBLE') AND NOT isfinite(TRY_CAST(regime AS DOUBLE)))
            THEN error(format('regimelens: {} rows have a missing label. Fill them in, or leave them out.', count(*)))
        ELSE count(*)
    END AS n_observations,
    count(*) < small_sample_threshold AS small_sample
FROM (SELECT COLUMNS([regime_column]) AS regime FROM query_table(shap_table))
GROUP BY regime
ORDER BY regime;

-- Spearman's rho between the rankings of every two regimes, the earlier first. It is null if one is
-- all ties.
CREATE OR REPLACE TEMP MACRO regime_stability(shap_table, regime_column, features := NULL) AS TABLE
WITH regimelens_ranks AS MATERIALIZED (
    SELECT regime, feature, rank - avg(rank) OVER (PARTITION BY regime) AS centred
    FROM per_regime_rankings(shap_table, regime_column, features := features)
),

in_order AS (FROM regimelens_ranks JOIN _regimelens_chronology('regimelens_ranks') USING (regime))

SELECT
    a.regime AS regime_a,
    b.regime AS regime_b,
    sum(a.centred * b.centred)
        / sqrt(nullif(sum(a.centred * a.centred) * sum(b.centred * b.centred), 0)) AS spearman_rho,
    CASE
        WHEN spearman_rho > 0.6 THEN 'stable'
        WHEN spearman_rho > 0.3 THEN 'moderately stable'
        WHEN spearman_rho IS NOT NULL THEN 'unstable'
    END AS band
FROM in_order AS a
JOIN in_order AS b ON a.feature = b.feature AND a.place < b.place
GROUP BY a.regime, b.regime, a.place, b.place
ORDER BY a.place, b.place;

-- Each feature in each regime beside the baseline. A ratio to zero is null.
CREATE OR REPLACE TEMP MACRO regime_changes(shap_table, regime_column, baseline, features := NULL) AS TABLE
WITH regimelens_shares AS MATERIALIZED (
    SELECT
        *,
        sum(importance) OVER (PARTITION BY regime) AS total,
        importance / nullif(total, 0) AS share,
        CAST(regime AS VARCHAR) IS NOT DISTINCT FROM CAST(baseline AS VARCHAR) AS is_baseline,
        bool_or(is_baseline) OVER () AS has_baseline
    FROM per_regime_rankings(shap_table, regime_column, features := features)
)

SELECT
    a.regime AS regime_a,
    b.regime AS regime_b,
    b.feature,
    a.importance AS importance_a,
    b.importance AS importance_b,
    b.importance / nullif(a.importance, 0) AS ratio,
    a.share AS share_a,
    b.share AS share_b,
    b.share - a.share AS share_change,
    a.rank AS rank_a,
    b.rank AS rank_b,
    sum(abs(b.share - a.share)) OVER (PARTITION BY b.regime) / 2 AS share_shift,
    b.total / nullif(a.total, 0) AS magnitude_ratio
FROM regimelens_shares AS b
LEFT JOIN _regimelens_chronology('regimelens_shares') AS chronology ON chronology.regime = b.regime
LEFT JOIN regimelens_shares AS a ON a.is_baseline AND a.feature = b.feature
WHERE CASE
    WHEN b.has_baseline THEN NOT b.is_baseline
    ELSE error(format(
        'regimelens: there is no regime {}. Write the baseline like {}.',
        coalesce(CAST(baseline AS VARCHAR), 'NULL'), b.regime
    ))
END
ORDER BY chronology.place, b.feature;
