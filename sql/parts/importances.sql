{# The last CTE is `importances`, with a line per regime and feature. #}
{% import "parts/values.sql" as v %}
{% import "parts/totals.sql" as sums with context %}
{% include "parts/rows.sql" %}
{{ sums.cells("shap_rows", q.carried) -}}
{{ sums.totals("shap_cells" if q.tall and not q.long else "shap_rows", ["regime"], {"sum_abs": "sum(%sabs(x#))" % sums.w}, strict=true) }},

means AS (
    SELECT
        regime, feature, feature_order,{{ " regime_start," if q.time }}{{ " n_dropped," if q.drops }}
        sum_abs / {{ "nullif(total_weight, 0)" if q.weight else "n_rows" }} AS mean_abs,
        CASE
            WHEN problem IS NOT NULL THEN problem
            {% if q.weight %}
            WHEN total_weight = 0
                THEN 'regimelens: the weights of ' || {{ v.text("regime") }} || ' are all zero. Leave those rows out.'
            {% endif %}
            WHEN n_rows < 2
                THEN 'regimelens: regime ' || {{ v.text("regime") }} || ' has 1 observation, and 2 are required. Merge or drop it.'
        END AS problem
    FROM kept_totals
),

importances AS (
    SELECT *, {{ v.checked("mean_abs") }} AS importance
    FROM means
)
