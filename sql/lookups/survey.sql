-- The regimes, the times that they span, and their weight.
WITH {{ steps }}

SELECT
    CAST(regime AS VARCHAR) AS fingerprint,
{% if has_weights %}
    sum(CASE WHEN NOT faulty THEN least(w, 1e290) END) AS total_weight,
{% endif %}
{% if has_origin %}
    min(origin) AS one_origin,
    max(origin) AS other_origin,
{% endif %}
    count(*) - count(t) AS gaps,
    min(t) AS early,
    max(t) AS late
FROM {{ previous }}
WHERE regime IS NOT NULL AND NOT dropped
GROUP BY regime{{ by }}
LIMIT {{ most }}
