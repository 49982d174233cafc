{% import "parts/values.sql" as v %}
-- Each feature's mean |SHAP| within each regime.
{% include "parts/importances.sql" %}

SELECT regime, feature, importance{{ ", %s AS n_dropped" % v.integer("n_dropped") if q.drops }}
FROM importances
ORDER BY {{ "regime_start, " if q.time }}regime, feature_order
