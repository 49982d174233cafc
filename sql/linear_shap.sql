{% import "parts/values.sql" as v %}
-- The SHAP values of a linear model: coefficient * (value - mean of the background).
{% if not means %}
WITH regimelens_means AS (
    SELECT
        {% for name in coef %}
        avg(coalesce({{ v.double("src." ~ name | identifier) }}, {{ v.nan() }})) AS mean_{{ loop.index }}{{ "," if not loop.last }}
        {% endfor %}
    FROM {{ background }} AS src
),

regimelens_background AS (
    SELECT
        *,
        'regimelens: the background is empty or has missing values in ' || CASE
            {% for name in coef %}
            WHEN NOT coalesce({{ v.finite("mean_%d" % loop.index) }}, FALSE) THEN {{ name | literal }}
            {% endfor %}
        END || '. Give a background without them.' AS problem
    FROM regimelens_means
),

regimelens_centre AS (
    SELECT
        {% for name in coef %}
        CASE WHEN {{ v.finite("mean_%d" % loop.index) }} THEN mean_{{ loop.index }} ELSE {{ d.fail("problem") }} END AS mean_{{ loop.index }}{{ "," if not loop.last }}
        {% endfor %}
    FROM regimelens_background
)

{% endif %}
SELECT
    {% for name in keep %}
    src.{{ name | identifier }},
    {% endfor %}
    {% for name, factor in coef.items() %}
    ({{ v.double("src." ~ name | identifier) }} - {{ v.number(means[name]) if means else "centre.mean_%d" % loop.index }}) * {{ v.number(factor) }} AS {{ name | identifier }}{{ "," if not loop.last }}
    {% endfor %}
FROM {{ table }} AS src
{% if not means %}
CROSS JOIN regimelens_centre AS centre
{% endif %}
