"""Rendering template strings as HTML, with every interpolated value escaped."""

import html
from string.templatelib import Interpolation, Template


def render_html(template: Template) -> str:
    """Return `template` as HTML. An interpolated `Template` is markup, and any other value is text."""
    return "".join(part if isinstance(part, str) else _render_interpolation(part) for part in template)


def _render_interpolation(interpolation: Interpolation[object]) -> str:
    if isinstance(interpolation.value, Template):
        return render_html(interpolation.value)
    return html.escape(format(interpolation.value, interpolation.format_spec))
