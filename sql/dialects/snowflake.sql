{% set stable_variance = false %}

{# Plain SQL cannot raise, but a cast that fails quotes its text. #}
{% macro fail(message) %}CAST({{ message }} AS INTEGER){% endmacro %}
{% macro matches(x, pattern) %}regexp_like({{ x }}, {{ pattern }}){% endmacro %}
{% macro describe(table) %}DESCRIBE TABLE {{ table }}{% endmacro %}

{% macro digest(x) %}
({% for place in range(7) %}
(position(substr(md5({{ x }}), {{ place + 1 }}, 1) IN '0123456789abcdef') - 1) * {{ 16 ** (6 - place) }}
{{- "\n    + " if not loop.last }}
{%- endfor %})
{%- endmacro %}

{% macro microseconds(x, kind) %}
date_part(EPOCH_MICROSECOND, {{ "CAST(%s AS TIMESTAMP_NTZ)" % x if kind == "date" else x }})
{%- endmacro %}

{% macro day(clock, zone) %}
{% set utc = "to_timestamp_ntz(%s, 6)" % clock %}
CAST({{ utc if zone == "UTC" else "convert_timezone('UTC', %s, %s)" % (zone | literal, utc) }} AS DATE)
{%- endmacro %}

{% macro period(day, every) %}
{% if every == "1w" %}yearofweekiso({{ day }}) || '-W' || lpad(CAST(weekiso({{ day }}) AS VARCHAR), 2, '0')
{%- elif every == "1q" %}year({{ day }}) || '-Q' || quarter({{ day }})
{%- else %}to_char({{ day }}, '{{ {"1d": "YYYY-MM-DD", "1mo": "YYYY-MM", "1y": "YYYY"}[every] }}')
{%- endif %}
{% endmacro %}

{# UNPIVOT takes one value for each feature, and a summary has four. #}
{% macro unpivot(relation, kept, features, stems) %}
SELECT
    {{ kept | join(", ") }}, feature_order, feature
    {%- for stem in stems %},
    CASE feature_order
    {% for column in stem | numbered(features) %}
        WHEN {{ loop.index }} THEN {{ column }}
    {% endfor %}
    END AS {{ stem }}
    {%- endfor +%}
FROM {{ relation }}
CROSS JOIN (VALUES
{% for feature in features %}
    ({{ loop.index }}, {{ feature | literal }}){{ "," if not loop.last }}
{% endfor %}
) AS feature_list (feature_order, feature)
{%- endmacro %}
