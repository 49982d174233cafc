-- There are too many features to aggregate side by side.
shap_cells AS (
    {{ unpivot(previous, carried, cell_stems) }}
)
