{% import "parts/values.sql" as v %}
-- The features of each regime, ranked by mean |SHAP| from 1 for the most important.
{% include "parts/ranks.sql" %}

SELECT regime, feature, importance, average_rank AS rank{{ ", %s AS n_dropped" % v.integer("n_dropped") if q.drops }}
FROM ranked
ORDER BY {{ "regime_start, " if q.time }}regime, place
