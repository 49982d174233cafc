"""A file of the rows' SHAP values, so that a second scan need not run the model again."""

from pathlib import Path

import numpy as np
import polars as pl

from .._engines import BatchFunction
from .._stats import Floats


def keeping(
    function: BatchFunction, digests: BatchFunction, folder: Path, shape: tuple[int, int]
) -> BatchFunction:
    """The same function of batches, which works out each `position` only once.

    `shape` is that of the values of the whole table. `digests` gives a positive number for each
    row's inputs. It is kept beside the values, so those are never taken for another row's.
    """
    path = folder / "values-{}-{}".format(*shape)
    mode = "r+" if path.exists() else "w+"
    kept = np.memmap(path, np.float64, mode, shape=(shape[0], shape[1] + 1))  # type: ignore[call-overload]

    def once(batch: pl.DataFrame) -> Floats:
        positions, own = batch["position"].to_numpy().astype(np.intp), digests(batch)
        if (new := kept[positions, 0] != own).any():
            kept[positions[new]] = np.column_stack([own[new], function(batch.filter(new))])
        return np.array(kept[positions, 1:])

    return once
