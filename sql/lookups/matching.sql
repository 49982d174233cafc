-- For each text column, whether its first cells mostly match. No cell leaves the database.
SELECT
    {{ each("2 * count(CASE WHEN {matches} THEN 1 END) > count({column}) AS text_#") }}
FROM (SELECT {{ columns }} FROM {{ table }} AS src LIMIT 1000) AS src
