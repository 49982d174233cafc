input_rows AS NOT MATERIALIZED (
    -- Times are microseconds since 1970, whatever the session's zone. A missing value becomes NaN,
    -- which no sum can skip.
    SELECT
{% if model_inputs %}
        {{ model_inputs }},
{% endif %}
        {{ inputs }}
    FROM {{ table }} AS src
)
