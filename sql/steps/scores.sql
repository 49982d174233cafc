-- A row's SHAP values add up to its score, from which its prediction and its loss follow.
{% for stage in score_stages %}
scored_{{ loop.index }} AS NOT MATERIALIZED (
    SELECT
        *,
        {{ stage }}
    FROM {% if loop.first %}{{ previous }}{% else %}{{ score_steps[loop.index0 - 1] }}{% endif %}

){% if score_steps[loop.index0].startswith("once") %},

-- Without a union, the planner would repeat those expressions wherever they are read.
once_{{ loop.index }} AS NOT MATERIALIZED (
    SELECT * FROM scored_{{ loop.index }}
    UNION ALL
    SELECT * FROM scored_{{ loop.index }} WHERE FALSE
){% endif %}{% if not loop.last %},

{% endif %}
{% endfor %}
