{# The caller's table made regular. The last CTE is `shap_rows`, with the columns in q.carried and
   either x_1, x_2, ... (a wide table) or feature_order, feature and x (a long one).
   A missing value becomes NaN, which no sum can skip. #}
{% import "parts/values.sql" as v %}

{% macro shap_value(column) %}
{% set x = v.double("src." ~ column | identifier) %}
{% if q.missing == "zero" %}CASE WHEN {{ v.finite(x) }} THEN {{ x }} ELSE 0 END
{%- else %}coalesce({{ x }}, {{ v.nan() }})
{%- endif %}
{% endmacro %}

{# The brackets keep a large group from overflowing the parser's stack. #}
{% macro shap_sum(columns) %}
{% for batch in columns | batch(32) %}
{{ "(" if loop.length > 1 }}
{%- for column in batch %}{{ shap_value(column) }}{{ "\n    + " if not loop.last }}{% endfor %}
{{ ")" if loop.length > 1 }}{{ "\n    + " if not loop.last }}
{%- endfor %}
{% endmacro %}

{% macro clock(column) %}
{% set x = "src." ~ column.name | identifier %}
{{ d.microseconds(x, column.kind) if column.temporal else v.finite_or_null(v.double(x)) }}
{%- endmacro %}

{% macro label(key) %}
{% set x = "src." ~ key.column.name | identifier %}
{% if key.periods %}{{ clock(key.column) }}
{%- elif key.column.kind == "float" %}CASE WHEN {{ v.finite(v.double(x)) }} THEN {{ x }} END
{%- else %}{{ x }}
{%- endif %}
{% endmacro %}

{# An id as an integer, ready for the hash. #}
{% macro unit(column) %}
{% set x = "src." ~ column.name | identifier %}
{% if column.temporal %}{{ clock(column) }}
{%- elif column.kind == "integer" %}{{ v.integer("mod(%s, %d)" % (x, prime)) }}
{%- elif column.kind == "float" %}
CASE
    WHEN abs({{ x }}) < {{ 2 ** 53 }} AND floor({{ x }}) = {{ x }} THEN {{ v.integer(x) }}
    WHEN {{ v.finite(v.double(x)) }} THEN {{ d.digest(v.text(x)) }}
END
{%- else %}{{ d.digest(v.text(x)) }}
{%- endif %}
{% endmacro %}

{% macro within(x, span) %}
{% if span.start is none and span.stop is none %}{{ x }} IS NOT NULL{% endif %}
{% if span.start is not none %}{{ x }} >= {{ v.number(span.start) }}{% endif %}
{{ " AND " if span.start is not none and span.stop is not none }}
{%- if span.stop is not none %}{{ x }} < {{ v.number(span.stop) }}{% endif %}
{% endmacro %}

{% macro part(key, x) %}
{% if key.spans %}
CASE
{% for span in key.spans %}
    WHEN {{ within(x, span) }} THEN {{ span.label | literal }}  -- {{ span.ends }}
{% endfor %}
{% if key.outside not in ("raise", "drop") %}
    WHEN {{ x }} IS NOT NULL THEN {{ key.outside | literal }}
{% endif %}
END
{%- elif key.periods %}{{ d.period(d.day(x, key.zone), key.periods.every) }}
{%- elif q.keys | length == 1 %}{{ x }}
{%- elif key.column.kind == "boolean" %}CASE WHEN {{ x }} THEN 'True' WHEN NOT {{ x }} THEN 'False' END
{%- elif key.column.kind == "date" %}{{ d.period(x, "1d") }}
{%- else %}{{ v.text(x) }}
{%- endif %}
{% endmacro %}

{% macro outside(policy) %}
{% set rows = [] %}
{% for key in q.keys %}
{% if key.spans and key.outside == policy %}
{% do rows.append("(key_%d IS NOT NULL AND part_%d IS NULL)" % (loop.index, loop.index)) %}
{% endif %}
{% endfor %}
{{ rows | join(" OR ") or "FALSE" }}
{%- endmacro %}

{% set labelled %}
{% if q.plain %}regime{% else %}{{ "part" | numbered(q.keys) | join(" || ' / ' || ") }}{% endif %}
{% endset %}
{% set lacking %}
{{ labelled if q.keys | length == 1 else "(%s)" % labelled }} IS NULL
{%- for role in q.roles %} OR {{ role }} IS NULL{% endfor %}
{% endset %}
WITH input_rows AS {{ d.inlined }}(
    {% if q.time and q.time.temporal %}
    -- Times are microseconds since 1970, so that the session's time zone plays no part.
    {% endif %}
    SELECT
        {% for key in q.keys %}
        {{ label(key) | indent(8) }} AS {{ "regime" if q.plain else "key_%d" % loop.index }}{{ "," if not loop.last }}
        {%- if not loop.last %}{{ "\n" }}{% endif %}
        {% endfor %}
        {% if q.time %},
        {{ v.double(clock(q.time)) | indent(8) }} AS t
        {%- endif %}
        {% if q.unit %},
        {{ unit(q.unit) | indent(8) }} AS unit
        {%- endif %}
        {% if q.weight %},
        {{ v.finite_or_null(v.double("src." ~ q.weight | identifier)) }} AS w
        {%- endif %}
        {% if q.long %}{% if q.long.row %},
        src.{{ q.long.row | identifier }} AS row_id
        {%- endif %},
        {{ v.text("src." ~ q.long.feature | identifier) }} AS item,
        {{ v.is_bias(v.text("src." ~ q.long.feature | identifier)) | indent(8) }} AS is_bias,
        {{ shap_value(q.long.value) }} AS x
        {%- endif %}
        {% for columns in q.features.values() %},
        {{ shap_sum(columns) | indent(8) }} AS x_{{ loop.index }}
        {%- endfor +%}
    FROM {{ q.table }} AS src
),

{% if not q.plain %}
keyed_rows AS {{ d.inlined }}(
    SELECT
        *
        {%- for key in q.keys %},
        {{ part(key, "key_%d" % loop.index) | indent(8) }} AS part_{{ loop.index }}
        {%- endfor +%}
    FROM input_rows
),

{% endif %}
{{ "shap_lines" if q.long else "shap_rows" }} AS {{ d.inlined }}(
    SELECT
        *,
        {% if not q.plain %}
        {{ labelled }} AS regime,
        {% endif %}
        {% if q.keys | length > 1 %}
        -- Tells ('a / b', 'c') from ('a', 'b / c').
        {% for key in q.keys[:-1] %}{{ v.text("length(%s)" % v.text("part_%d" % loop.index)) }}{{ " || ',' || " if not loop.last }}{% endfor %} AS split,
        {% endif %}
        {% if q.refuses_outside %}
        {{ outside("raise") }} AS stray,
        {% endif %}
        {% if q.missing == "drop" %}
        {% if q.refuses_outside %}NOT ({{ outside("raise") }}) AND {% endif %}({{ lacking }}
            {%- for x in "x" | numbered(q.features) or (["x"] if q.long else []) +%}
            OR NOT {{ "is_bias AND NOT " if q.long }}{{ v.finite(x) }}
            {%- endfor %}) AS dropped,
        {% elif q.drops %}
        {{ outside("drop") }} AS dropped,
        {% endif %}
        {{ lacking }}{{ " OR w < 0" if q.weight }} AS faulty
    FROM {{ "input_rows" if q.plain else "keyed_rows" }}
),

{% if q.long %}
{% include "parts/long.sql" %}
{% endif %}
