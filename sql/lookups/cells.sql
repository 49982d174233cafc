-- The cells of each regime, and their rows.
WITH {{ steps }}

SELECT CAST(regime AS VARCHAR) AS fingerprint, {{ levels | join(", ") }}, count(*) AS n_rows
FROM {{ previous }}
GROUP BY regime, {{ levels | join(", ") }}
LIMIT {{ most }}
