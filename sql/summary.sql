{% import "parts/values.sql" as v %}
{% import "parts/totals.sql" as sums with context %}
{% set columns = q.carried + ["slice"] %}
{% set rows = "shap_cells" if q.tall and not q.long else "blocked_rows" %}
{% set block = ["regime", "slice"] + (["dropped"] if q.drops else []) + (["feature"] if q.tall else []) %}
{% set over = "OVER (PARTITION BY %s)" % block | join(", ") %}
{% set one_pass = d.stable_variance and not q.weight %}
-- Sums by regime, block and feature, for Summary.from_frame.
{% include "parts/rows.sql" %}
{% include "parts/blocks.sql" %}
{{ sums.cells("blocked_rows", columns) -}}
usable AS (
    SELECT
        {{ (columns + (["feature"] if q.long else ["feature_order", "feature"] if q.tall else [])) | join(", ") }}
        {%- for slot in sums.slots %},
        CASE WHEN NOT faulty AND {{ v.finite("x" ~ slot) }} THEN x{{ slot }} END AS x{{ slot }}
        {%- endfor +%}
    FROM {{ rows }}
),

{% if not one_pass %}
-- Values are centred before they are squared, so that a large mean cannot cancel a small spread.
centred AS (
    SELECT
        *
        {%- for slot in sums.slots %},
        {% if q.weight %}
        x{{ slot }} - sum(w * x{{ slot }}) {{ over }} / nullif(sum(w) {{ over }}, 0) AS e{{ slot }}
        {%- else %}
        x{{ slot }} - avg(x{{ slot }}) {{ over }} AS e{{ slot }}
        {%- endif %}
        {% endfor +%}
    FROM usable
),

{% endif %}
{# PostgreSQL raises if a square underflows. #}
{{ sums.totals("usable" if one_pass else "centred", ["regime", "slice"], {
    "n_present": v.double("count(x#)"),
    "sum_abs": "sum(%sabs(x#))" % sums.w,
    "sum_signed": "sum(%sx#)" % sums.w,
    "sum_squares": "var_pop(x#) * count(*)" if one_pass
        else "sum(CASE WHEN abs(e#) > 1e-140 THEN %se# * e# ELSE 0 END)" % sums.w,
}, strict=false) }}

SELECT
    {{ format_version }} AS format_version,
    '{{ q.basis }}' AS basis,
    {{ q.block_column | literal }} AS block_column,
    {{ "TRUE" if q.weight else "FALSE" }} AS weighted,
    TRUE AS signed,
    {{ v.integer("n_dropped") if q.drops else 0 }} AS n_dropped,
    regime,
    {{ "dense_rank() OVER (ORDER BY regime_start, regime)" if q.time and q.blocking != "time" else 0 }} AS regime_order,
    {{ v.integer("sum(n_rows) OVER (PARTITION BY regime, feature_order)") }} AS regime_rows,
    feature,
    feature_order,
    {{ "first_time" if q.blocking == "time" else v.double("slice") }} AS block,
    {{ v.checked("n_rows") }} AS n_rows,
    {{ "total_weight" if q.weight else v.double("n_rows") }} AS weight,
    {{ "weight_squared" if q.weight else v.double("n_rows") }} AS weight_squared,
    sum_abs,
    sum_signed,
    sum_squares AS sum_centred_squares,
    n_rows AS n_reported,
    {{ v.double(0) }} AS sum_slack,
    {{ v.integer("n_rows - n_present") }} AS n_missing,
    {{ "regime_start" if q.time else v.double("NULL") ~ " AS regime_start" }}
FROM kept_totals
