{# From the lines of a long table to `shap_rows`. #}
{% import "parts/values.sql" as v %}
{% set shared = q.carried | reject("eq", "dropped") | join(", ") %}
{% set may_tear = q.missing == "zero" and q.roles %}
{% if not q.long.row %}
shap_rows AS {{ d.inlined }}(
    SELECT {{ q.carried | join(", ") }}, item AS feature, x
    FROM shap_lines
    WHERE NOT (is_bias AND faulty)
),

{% else %}
-- A bias line shows that its row exists, which in a sparse table no other line may do.
all_rows AS (
    SELECT DISTINCT row_id, {{ q.carried | join(", ") }}
    FROM shap_lines
    WHERE NOT (is_bias AND (faulty OR row_id IS NULL))
),

-- Every row gets an empty line for every feature, so that an absent value cannot go unseen.
padded_lines AS (
    SELECT row_id, {{ q.carried | join(", ") }}, item, x, 1 AS n_lines{{ ", FALSE AS torn" if may_tear }}
    FROM shap_lines
    WHERE NOT is_bias
    UNION ALL
    SELECT row_id, {{ q.carried | join(", ") }}, item, 0, 0{{ ", torn" if may_tear }}
    {% if may_tear %}
    -- Where a row's lines differ in time, cluster or weight, an absent value is not a zero.
    FROM (
        SELECT *, count(*) OVER (PARTITION BY {{ v.text("row_id") }}, regime) > 1 AS torn
        FROM all_rows
    ) AS checked_rows
    {% else %}
    FROM all_rows
    {% endif %}
    CROSS JOIN (SELECT DISTINCT item FROM shap_lines WHERE NOT is_bias) AS all_items
),

entries AS (
    SELECT
        row_id, {{ shared }}, item,
        {% if q.drops %}
        {{ v.count_if("dropped") }} > 0 AS dropped,
        {% endif %}
        {% if q.groups %}
        CASE
        {% for group, members in q.groups.items() %}
            WHEN item IN ({{ members | map("literal") | join(", ") }}) THEN {{ group | literal }}
        {% endfor %}
            ELSE item
        END AS feature,
        {% else %}
        item AS feature,
        {% endif %}
        CASE
            WHEN sum(n_lines) = 1 THEN sum(x)
            {% if q.missing == "zero" %}
            WHEN sum(n_lines) = 0{{ " AND %s = 0" % v.count_if("torn") if may_tear }} THEN 0
            {% endif %}
            ELSE {{ v.nan() }}
        END AS x
    FROM padded_lines
    GROUP BY row_id, {{ shared }}, item
),

shap_rows AS (
    {% if q.groups %}
    -- A group with a member that no row has, or with the name of another feature, is spoilt.
    SELECT
        {{ q.carried | join(", ") }}, feature,
        CASE
        {% for group, members in q.groups.items() %}
            WHEN feature = {{ group | literal }} AND count(*) <> {{ members | length }} THEN {{ v.nan() }}
        {% endfor %}
            ELSE sum(x)
        END AS x
    FROM entries
    GROUP BY row_id, {{ q.carried | join(", ") }}, feature
    {% else %}
    SELECT {{ q.carried | join(", ") }}, feature, x
    FROM entries
    {% endif %}
),

{% endif %}
