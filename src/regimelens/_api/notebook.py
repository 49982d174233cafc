"""How a printout shows in a notebook."""

import html


def preformatted(printout: object) -> str:
    """Its `repr` as HTML, in which users' names stay text and long lines wrap."""
    return f'<pre style="white-space: pre-wrap">{html.escape(repr(printout))}</pre>'
