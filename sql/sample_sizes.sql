{% import "parts/values.sql" as v %}
{% import "parts/totals.sql" as sums with context %}
-- The number of rows in each regime.
{% include "parts/rows.sql" %}
{{ sums.cells("shap_rows", q.carried) -}}
{{ sums.totals("shap_cells" if q.tall and not q.long else "shap_rows", ["regime"], {"sum_abs": "sum(abs(x#))"}, strict=true) }},

sizes AS (
    SELECT
        regime,
        {% if q.time %}
        min(regime_start) AS regime_start,
        {% endif %}
        {% if q.drops %}
        {{ v.integer("max(n_dropped)") }} AS n_dropped,
        {% endif %}
        max({{ v.checked("n_rows") }}) AS n_observations
    FROM kept_totals
    GROUP BY regime
)

SELECT regime, n_observations, n_observations < {{ threshold }} AS small_sample{{ ", n_dropped" if q.drops }}
FROM sizes
ORDER BY {{ "regime_start, " if q.time }}regime
