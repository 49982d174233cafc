-- The products of features, by regime.
WITH {{ steps }}

SELECT * FROM feature_products
