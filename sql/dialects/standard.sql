{# The spellings that most dialects share. A dialect's own file overrides and completes them. #}

{% set double = "DOUBLE" %}
{% set integer = "BIGINT" %}
{% set text = "VARCHAR" %}
{# Up to this many features are aggregated side by side. More are unpivoted first. #}
{% set widest = 20000 %}
{# Whether var_pop is known not to cancel. If not, values are centred in a step of their own. #}
{% set stable_variance = true %}
{# A number for each row that is the same in every run, where the engine has one. #}
{% set row_id = none %}
{# Makes each reader of a CTE scan only the columns it needs. #}
{% set inlined = "" %}
{# Makes text sort by code point, as in Python. #}
{% set by_code_point = "" %}

{% macro floor(x) %}floor({{ x }}){% endmacro %}
