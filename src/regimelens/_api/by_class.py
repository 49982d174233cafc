"""What `summarize` gives for `output="all"`."""

from typing import Any

from .._base import printable
from .._words import classes_printout
from .notebook import preformatted
from .summary import Summary, review_of


class ByClass(dict[Any, Summary]):
    """A dict with the summary of each class, which prints as one overview."""

    def __repr__(self) -> str:
        reviews = {str(name): review_of(summary) for name, summary in self.items()}
        return "\n".join(map(printable, classes_printout(reviews))) if reviews else "{}"

    def _repr_html_(self) -> str:
        return preformatted(self)
