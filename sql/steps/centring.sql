-- Values are centred before they are squared, so that a large mean cannot cancel a small spread.
centred_rows AS (
    SELECT
        *,
        {{ offsets }}
    FROM usable_rows
)
