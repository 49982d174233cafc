{% set double = "FLOAT64" %}
{% set integer = "INT64" %}
{% set text = "STRING" %}
{# The text of a query is limited to a million characters. #}
{% set widest = 300 %}
{% set stable_variance = false %}

{% macro fail(message) %}ERROR({{ message }}){% endmacro %}
{% macro matches(x, pattern) %}REGEXP_CONTAINS({{ x }}, {{ pattern }}){% endmacro %}
{% macro digest(x) %}CAST('0x' || substr(to_hex(md5({{ x }})), 1, 7) AS INT64){% endmacro %}
{% macro describe(table) %}SELECT * FROM {{ table }} LIMIT 0{% endmacro %}

{# A window cannot be partitioned by a float. #}
{% macro floor(x) %}CAST(floor({{ x }}) AS INT64){% endmacro %}

{% macro microseconds(x, kind) %}
unix_micros({{ x if kind == "instant" else "TIMESTAMP(%s, 'UTC')" % x }})
{%- endmacro %}

{% macro day(clock, zone) %}DATE(timestamp_micros({{ clock }}), {{ zone | literal }}){% endmacro %}

{% macro period(day, every) %}
{% set formats = {"1d": "%F", "1w": "%G-W%V", "1mo": "%Y-%m", "1q": "%Y-Q%Q", "1y": "%Y"} %}
format_date('{{ formats[every] }}', {{ day }})
{%- endmacro %}

{% macro unpivot(relation, kept, features, stems) %}
SELECT {{ kept | join(", ") }}, cell.*
FROM {{ relation }}
CROSS JOIN UNNEST(ARRAY<STRUCT<feature_order INT64, feature STRING
{%- for stem in stems %}, {{ stem }} FLOAT64{% endfor %}>>[
{% for feature in features %}
    ({{ loop.index }}, {{ feature | literal }}, {{ stems | suffixed(loop.index) }}){{ "," if not loop.last }}
{% endfor %}
]) AS cell
{%- endmacro %}
