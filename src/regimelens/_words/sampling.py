"""What a reader must know of SHAP values that are sampled."""

from collections.abc import Sequence

import numpy as np

from .._analysis import Analysis
from .parts import Phrase, feature_list, say

TOO_COARSE = "the SHAP values are sampled, and too noisy for most of the importance"


def not_tested(blurred: Sequence[str]) -> Phrase:
    """The features whose brackets are wide, if there are any."""
    if not blurred:
        return ""
    return say("Not tested (too small beside the noise of sampling): {}.", feature_list(blurred, 4))


def sampling_caveats(analysis: Analysis) -> list[Phrase]:
    """That the values are estimates, and for which features that matters."""
    if not analysis.record.bracketed:
        return []
    blurred = np.flatnonzero(np.any([profile.blurred for profile in analysis.profiles], axis=0))
    names = [analysis.features[j] for j in blurred.tolist()]
    notes: list[Phrase] = [
        "The SHAP values are sampled; intervals and tests allow for their noise."
    ]
    return [*notes, not_tested(names)] if names else notes
