{# The names and types of a table's columns. #}
{{ d.describe(table) }}
