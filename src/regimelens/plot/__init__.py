"""Figures of SHAP values and of summaries. Each function returns a Plotly figure."""

from ._beeswarm import beeswarm
from ._bridge import bridge
from ._changes import changes
from ._dependence import dependence
from ._global_importance import global_importance
from ._heatmap import heatmap
from ._importance import importance
from ._monitor import monitor
from ._overview import overview
from ._performance import performance
from ._ranks import ranks
from ._segments import segments
from ._split import split
from ._stability import stability
from ._timeline import timeline
from ._waterfall import waterfall

__all__ = [
    "beeswarm",
    "bridge",
    "changes",
    "dependence",
    "global_importance",
    "heatmap",
    "importance",
    "monitor",
    "overview",
    "performance",
    "ranks",
    "segments",
    "split",
    "stability",
    "timeline",
    "waterfall",
]
