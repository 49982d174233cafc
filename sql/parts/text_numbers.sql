{# For each text column, whether its first cells are mostly numbers. No cell leaves the database. #}
{% import "parts/values.sql" as v %}
SELECT
    {% for name in names %}
    2 * {{ v.count_if(d.matches(v.text("src." ~ name | identifier), pattern | literal)) }} > count(src.{{ name | identifier }}) AS text_{{ loop.index }}{{ "," if not loop.last }}
    {% endfor %}
FROM (SELECT {{ names | map("identifier") | join(", ") }} FROM {{ table }} LIMIT 1000) AS src
