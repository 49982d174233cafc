-- What is missing is counted, not summed.
usable_rows AS NOT MATERIALIZED (
    SELECT
        {{ groups }}, t, {{ bounded_weight }}, {% for role in further_roles %}{{ role }}, {% endfor %}split, stray, faulty,
{% if model_inputs %}
        {{ each("CASE WHEN NOT faulty THEN v# END AS v#") }},
{% endif %}
        {{ each("CASE WHEN NOT faulty AND abs(x#) < CAST('inf' AS DOUBLE) THEN x# END AS x#") }}
    FROM {{ previous }}
)
