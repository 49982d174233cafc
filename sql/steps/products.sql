-- Feature j's products with the features up to j, over the rows that have an outcome.
regime_products AS (
    SELECT
        regime AS product_regime,
        {{ products }}
    FROM {{ score_steps[-1] }}
    WHERE NOT dropped AND NOT faulty AND role_known IS NOT NULL
    GROUP BY regime
),

feature_products AS (
    {{ unpivot("regime_products", ["product_regime"], ["products"], "VARCHAR") }}
)
