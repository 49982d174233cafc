{% set text = "STRING" %}
{# Planning time grows steeply with the number of aggregates. #}
{% set widest = 50 %}
{% set row_id = "monotonically_increasing_id()" %}

{% macro fail(message) %}raise_error({{ message }}){% endmacro %}
{% macro matches(x, pattern) %}{{ x }} RLIKE {{ pattern }}{% endmacro %}
{% macro digest(x) %}CAST(conv(substr(md5({{ x }}), 1, 7), 16, 10) AS BIGINT){% endmacro %}
{% macro describe(table) %}DESCRIBE QUERY SELECT * FROM {{ table }}{% endmacro %}

{# Spark's floor gives an integer, which saturates. A double that large is whole already. #}
{% macro floor(x) %}CASE WHEN abs({{ x }}) < 1e18 THEN floor({{ x }}) ELSE {{ x }} END{% endmacro %}

{# Spark converts between its time types through the session's zone, so each is read as it is. #}
{% macro microseconds(x, kind) %}
CASE typeof({{ x }})
    WHEN 'timestamp' THEN unix_micros(CAST({{ x }} AS TIMESTAMP))
    WHEN 'date' THEN unix_date(CAST({{ x }} AS DATE)) * 86400000000
    ELSE unix_date(CAST({{ x }} AS DATE)) * 86400000000
        + (hour({{ x }}) * 60 + minute({{ x }})) * 60000000L
        + CAST(extract(SECOND FROM {{ x }}) * 1000000 AS BIGINT)
END
{%- endmacro %}

{% macro day(clock, zone) %}
{% set local = clock if zone == "UTC" else "unix_micros(from_utc_timestamp(timestamp_micros(%s), %s))" % (clock, zone | literal) %}
date_from_unix_date(CAST(floor({{ local }} / 86400000000.0) AS INT))
{%- endmacro %}

{% macro period(day, every) %}
{% if every == "1w" %}format_string('%04d-W%02d', extract(YEAROFWEEK FROM {{ day }}), weekofyear({{ day }}))
{%- elif every == "1q" %}format_string('%04d-Q%d', year({{ day }}), quarter({{ day }}))
{%- else %}left(CAST({{ day }} AS STRING), {{ {"1d": 10, "1mo": 7, "1y": 4}[every] }})
{%- endif %}
{% endmacro %}

{% macro unpivot(relation, kept, features, stems) %}
SELECT {{ kept | join(", ") }}, cell.*
FROM {{ relation }}
LATERAL VIEW stack(
    {{ features | length }}
    {%- for feature in features %},
    {{ loop.index }}, {{ feature | literal }}, {{ stems | suffixed(loop.index) }}
    {%- endfor +%}
) cell AS feature_order, feature, {{ stems | join(", ") }}
{%- endmacro %}
