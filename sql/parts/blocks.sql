{# The last CTE is `blocked_rows`: `shap_rows` with a `slice`. docs/summary-format.md has the rules. #}
{% import "parts/values.sql" as v %}
{% set kept = " AND NOT dropped" if q.drops else "" %}
{% if q.blocking == "time" %}
time_gaps AS (
    SELECT regime, t - lag(t) OVER (PARTITION BY regime ORDER BY t) AS gap
    FROM (SELECT DISTINCT regime, t FROM shap_rows WHERE NOT faulty{{ kept }}) AS distinct_times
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

-- A power of two that fills at least {{ blocks }} slices, or gives each time its own. A long gap
-- counts as one slice, so a stray timestamp cannot collapse the rest.
grid AS (
    SELECT
        regime,
        power(
            {{ v.double(2) }},
            floor(ln(greatest(min(gap), min(tail / ({{ 2 * blocks + 1 }} - place)))) / ln({{ v.double(2) }}) - 1e-9)
        ) AS width
    FROM ranked_gaps
    WHERE place <= {{ 2 * blocks }}
    GROUP BY regime
),

blocked_rows AS (
    SELECT shap_rows.*, {{ d.floor("t / width") }} AS slice
    FROM shap_rows
    LEFT JOIN grid ON grid.regime = shap_rows.regime{{ kept }}
),

{% else %}
{% set by_value = "row_number() OVER (PARTITION BY regime ORDER BY %s)" % ("x" | numbered(q.features) + q.roles) | listed %}
-- A hash whose products fit in 64 bits, so that every engine computes the same.
hash_0 AS {{ d.inlined }}(
    SELECT *, mod(mod({{ "unit" if q.unit else d.row_id or by_value }}, {{ prime }}) + {{ prime }}, {{ prime }}) AS h0
    FROM shap_rows
),

{% for multiplier in multipliers %}
hash_{{ loop.index }} AS {{ d.inlined }}(
    SELECT *, mod(h{{ loop.index0 }} * (h{{ loop.index0 }} + {{ multiplier }}) + 12345, {{ prime }}) AS h{{ loop.index }}
    FROM hash_{{ loop.index0 }}
),

{% endfor %}
{% if q.blocking == "cluster" %}
grid AS (
    SELECT regime, count(DISTINCT h3) AS n_clusters
    FROM hash_3
    WHERE NOT faulty{{ kept }}
    GROUP BY regime
),

blocked_rows AS (
    SELECT hash_3.*, CASE WHEN n_clusters <= {{ blocks }} THEN {{ blocks }} + h3 ELSE mod(h3, {{ blocks }}) END AS slice
    FROM hash_3
    LEFT JOIN grid ON grid.regime = hash_3.regime
),

{% else %}
blocked_rows AS (
    SELECT *, mod(h3, {{ row_buckets }}) AS slice
    FROM hash_3
),

{% endif %}
{% endif %}
