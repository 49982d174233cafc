{# The last CTE is `ranked`: `importances` with a rank. #}
{% import "parts/values.sql" as v %}
{% set falling = "OVER (PARTITION BY regime ORDER BY importance DESC, feature_order)" %}
{% filter trim %}{% include "parts/importances.sql" %}{% endfilter %},

placed AS (
    SELECT
        *,
        row_number() {{ falling }} AS place,
        lag(importance) {{ falling }} AS above
    FROM importances
),

-- Neighbours within {{ tie }} are tied, so that the order of summation never decides a rank.
tied AS (
    SELECT
        *,
        {{ v.count_if("above - importance > %s * above" % tie) }}
            OVER (PARTITION BY regime ORDER BY place) AS tie
    FROM placed
),

ranked AS (
    SELECT *, avg({{ v.double("place") }}) OVER (PARTITION BY regime, tie) AS average_rank
    FROM tied
)
