{# The one aggregation, and the checks on its result. The last CTE is `kept_totals`, with a line
   per group and feature. `problem` is null, or says why that line must not be used. #}
{% import "parts/values.sql" as v %}

{# The suffixes of the value columns that `cells` leaves: one for each feature, or just one. #}
{% set slots = [""] if q.tall else "" | numbered(q.features) %}
{% set w = "w * " if q.weight else "" %}

{% macro cells(rows, columns) %}
{% if q.tall and not q.long %}
shap_cells AS (
    {{ d.unpivot(rows, columns, q.features, ["x"]) | indent }}
),

{% endif %}
{% endmacro %}

{# `by` are the groups' columns, and `sums` maps a stem to its aggregate, with # for the slot. #}
{% macro totals(rows, by, sums, strict) %}
{% set tallies = {"n_rows": "count(*)", "n_faulty": v.count_if("faulty")} %}
{% do tallies.update(total_weight="sum(w)", weight_squared="sum(w * w)") if q.weight %}
{% do tallies.update(first_time="min(t)") if q.time %}
{% do tallies.update(n_stray=v.count_if("stray")) if q.refuses_outside %}
{% do tallies.update(least_split="min(split)", most_split="max(split)") if q.keys | length > 1 %}
{% set groups = by + (["dropped"] if q.drops else []) %}
{% set keys = groups + (["feature"] if q.long else ["feature_order", "feature"] if q.tall else []) %}
{{ "wide_totals" if q.features and not q.tall else "long_totals" if q.long else "totals" }} AS (
    SELECT
        {{ keys | join(", ") }}
        {%- for name, tally in tallies.items() %},
        {{ tally }} AS {{ name }}
        {%- endfor %}
        {% for slot in slots %}{% for stem, sum in sums.items() %},
        {{ sum | replace("#", slot) }} AS {{ stem }}{{ slot }}
        {%- endfor %}{% endfor +%}
    FROM {{ rows }}
    GROUP BY {{ keys | join(", ") }}
),

{% if q.long %}
{% if not q.long.row %}
-- The bias is no feature, but its lines show how many rows there are.
counted_totals AS (
    SELECT *, max(n_lines) OVER () AS most_lines
    FROM (SELECT *, sum(n_rows) OVER (PARTITION BY feature) AS n_lines FROM long_totals) AS counted
),

{% endif %}
totals AS (
    SELECT *, dense_rank() OVER (ORDER BY feature{{ d.by_code_point }}) AS feature_order
    {% if q.long.row %}
    FROM long_totals
    {% else %}
    FROM counted_totals
    WHERE NOT {{ v.is_bias("feature") | indent }}
    {% endif %}
),

{% elif q.features and not q.tall %}
totals AS (
    {{ d.unpivot("wide_totals", groups + tallies | list, q.features, sums | list) | indent }}
),

{% endif %}
checked_totals AS (
    SELECT
        *,
        {% if q.drops %}
        sum(CASE WHEN dropped{{ " AND feature_order = 1" if slots }} THEN n_rows ELSE 0 END) OVER () AS n_dropped,
        {% endif %}
        {% set checks %}
            {% if q.refuses_outside %}
            WHEN n_stray > 0
                THEN 'regimelens: some rows have a time outside every period. Widen the periods, or set outside.'
            {% endif %}
            {% if q.keys | length > 1 %}
            WHEN min(least_split) OVER (PARTITION BY regime) <> max(most_split) OVER (PARTITION BY regime)
                THEN 'regimelens: different regimes share the label ' || regime || '. Combine the keys yourself.'
            {% endif %}
            {% if q.long %}
            WHEN feature IS NULL
                THEN 'regimelens: some values have no feature name. Fill in or remove those lines.'
            WHEN count(*) OVER (PARTITION BY {{ groups | join(", ") }}) < max(feature_order) OVER ()
                OR n_rows < max(n_rows) OVER (PARTITION BY {{ groups | join(", ") }})
                {% if not q.long.row %}
                OR n_lines < most_lines
                {% endif %}
                THEN 'regimelens: some rows lack some features. If those are zero, give a row id and set missing to zero.'
            {% endif %}
            {% if strict %}
            WHEN n_faulty > 0
                THEN 'regimelens: some rows have a missing label{{ ", or a missing or negative weight" if q.weight }}. Repair or drop them.'
            {% if slots %}
            WHEN NOT {{ v.finite("sum_abs") }}
                THEN 'regimelens: missing values (null, NaN or infinite{{ ", or lines that differ within a row, are absent or are repeated" if q.long and q.long.row }}) in ' || feature
                    || '. Repair them, or set missing to drop or zero.'
            {% endif %}
            {% endif %}
        {% endset %}
        {% if checks %}
        CASE
{{ checks }}        END AS problem
        {% else %}
        {{ v.text("NULL") }} AS problem
        {% endif %}
    FROM totals
),

kept_totals AS (
    SELECT *{{ ", min(first_time) OVER (PARTITION BY regime) AS regime_start" if q.time }}
    FROM checked_totals
    {% if q.drops %}
    WHERE NOT dropped
    {% endif %}
)
{%- endmacro %}
