{% set row_id = "row_number() OVER () - 1" %}
{% set inlined = "NOT MATERIALIZED " %}

{% macro fail(message) %}error({{ message }}){% endmacro %}
{% macro matches(x, pattern) %}regexp_matches({{ x }}, {{ pattern }}){% endmacro %}
{% macro digest(x) %}CAST('0x' || substr(md5({{ x }}), 1, 7) AS BIGINT){% endmacro %}
{% macro describe(table) %}DESCRIBE SELECT * FROM {{ table }}{% endmacro %}

{% macro microseconds(x, kind) %}CASE WHEN isfinite({{ x }}) THEN epoch_us({{ x }}) END{% endmacro %}

{% macro day(clock, zone) %}
{% if zone == "UTC" %}CAST(make_timestamp({{ clock }}) AS DATE)
{%- else %}CAST(timezone({{ zone | literal }}, make_timestamptz({{ clock }})) AS DATE)
{%- endif %}
{% endmacro %}

{% macro period(day, every) %}
{% if every == "1q" %}strftime({{ day }}, '%Y-Q') || quarter({{ day }})
{%- else %}
strftime({{ day }}, '{{ {"1d": "%Y-%m-%d", "1w": "%G-W%V", "1mo": "%Y-%m", "1y": "%Y"}[every] }}')
{%- endif %}
{% endmacro %}

{% macro unpivot(relation, kept, features, stems) %}
SELECT
    {{ kept | join(", ") }},
    unnest(range(1, {{ features | length + 1 }})) AS feature_order,
    unnest([{{ features | map("literal") | listed }}]) AS feature
    {%- for stem in stems %},
    unnest([{{ stem | numbered(features) | listed }}]) AS {{ stem }}
    {%- endfor +%}
FROM {{ relation }}
{%- endmacro %}
