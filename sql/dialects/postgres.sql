{% set double = "DOUBLE PRECISION" %}
{% set text = "TEXT" %}
{# A select list holds 1,664 items, and a summary takes four for each feature. #}
{% set widest = 300 %}
{% set inlined = "NOT MATERIALIZED " %}
{% set by_code_point = ' COLLATE "C"' %}

{# Plain SQL cannot raise, but a cast that fails quotes its text. #}
{% macro fail(message) %}CAST({{ message }} AS INTEGER){% endmacro %}
{% macro matches(x, pattern) %}{{ x }} ~ {{ pattern }}{% endmacro %}
{% macro digest(x) %}CAST(CAST('x' || substr(md5({{ x }}), 1, 7) AS BIT(28)) AS BIGINT){% endmacro %}

{% macro describe(table) %}
SELECT attname, format_type(coalesce(nullif(typbasetype, 0), atttypid), atttypmod)
FROM pg_catalog.pg_attribute
JOIN pg_catalog.pg_type ON pg_type.oid = atttypid
WHERE attrelid = CAST({{ table | literal }} AS REGCLASS) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
{%- endmacro %}

{% macro microseconds(x, kind) %}
CASE WHEN isfinite({{ x }}) THEN CAST(extract(EPOCH FROM {{ x }}) * 1000000 AS BIGINT) END
{%- endmacro %}

{# Without the colon, a name such as CET would be read as a fixed offset. #}
{% macro day(clock, zone) %}
CAST(to_timestamp(floor({{ clock }} * 0.000001)) AT TIME ZONE {{ (":" ~ zone) | literal }} AS DATE)
{%- endmacro %}

{% macro period(day, every) %}
{% set formats = {"1d": "YYYY-MM-DD", "1w": 'IYYY-"W"IW', "1mo": "YYYY-MM", "1q": 'YYYY-"Q"Q', "1y": "YYYY"} %}
to_char(CAST({{ day }} AS TIMESTAMP), '{{ formats[every] }}')
{%- endmacro %}

{% macro unpivot(relation, kept, features, stems) %}
SELECT {{ kept | join(", ") }}, cell.*
FROM {{ relation }}
CROSS JOIN LATERAL (VALUES
{% for feature in features %}
    ({{ loop.index }}, {{ feature | literal }}, {{ stems | suffixed(loop.index) }}){{ "," if not loop.last }}
{% endfor %}
) AS cell (feature_order, feature, {{ stems | join(", ") }})
{%- endmacro %}
