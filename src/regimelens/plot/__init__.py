"""Figures of SHAP values and of summaries. Each function returns a Plotly figure.

A figure takes the width of its cell or page; panels side by side want 700 pixels. It shows what
fits, and says under its title what it leaves out, which never alters a p-value. Long names are
shortened so that they stay distinct, and tooltips give them in full. The colours suit colour-blind
readers, and shapes repeat them for print in grey.

- † after a regime: it has fewer than 10 rows, or even its leading feature is not `reliable`.
- A hollow mark: the interval is not `reliable`, or there is none, or no test was possible.
- A line that reaches the edge: the interval goes on, and the tooltip gives its ends.
- In `changes`, a coloured diamond: `changed` is true. The test allows for every feature and pair,
  so a grey mark's own interval may still miss zero.
- In `timeline`, ◆ is a finding against the period before, and □ against the first period or the
  baseline. ○ is one of the largest steps where shares moved, and × could not be tested.
- In `heatmap`, × or n/a: the value is undefined, as shares are where all values are zero.
- In `global_importance`, a pale bar: the upper bound of a top-k extract.
"""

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
