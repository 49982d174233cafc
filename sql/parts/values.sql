{# Expressions that every template shares. `d` is the dialect. #}

{% macro double(x) %}CAST({{ x }} AS {{ d.double }}){% endmacro %}
{% macro integer(x) %}CAST({{ x }} AS {{ d.integer }}){% endmacro %}
{% macro text(x) %}CAST({{ x }} AS {{ d.text }}){% endmacro %}
{% macro nan() %}{{ double("'NaN'") }}{% endmacro %}
{% macro finite(x) %}abs({{ x }}) < {{ double("'inf'") }}{% endmacro %}
{% macro finite_or_null(x) %}CASE WHEN {{ finite(x) }} THEN {{ x }} END{% endmacro %}
{% macro count_if(condition) %}count(CASE WHEN {{ condition }} THEN 1 END){% endmacro %}

{% macro is_bias(name) %}
lower(coalesce({{ name }}, '')) IN (
    {{ bias_names | map("literal") | listed | replace('    ', '  ') | trim }}
)
{%- endmacro %}

{# A bare 0.1 would be a decimal in most dialects. #}
{% macro number(value) %}{{ value if value is integer else double("'%r'" % value) }}{% endmacro %}

{# `value`, unless the column `problem` holds a message, with which the query then fails. #}
{% macro checked(value) %}
CASE WHEN problem IS NULL THEN {{ value }} ELSE {{ d.fail("problem") }} END
{%- endmacro %}
