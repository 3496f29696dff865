"""Renders a self-contained HTML page. The templates here are its head, and bars for ratios."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2


def render_page(template: str, folders: Sequence[Path], values: Mapping[str, object]) -> str:
    """The template is in one of `folders`, and may use those here."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.globals.update(bar=_bar)
    return templates.get_template(f"{template}.html.j2").render(values)


def _bar(ratio: float, ratios: Sequence[float]) -> dict[str, float]:
    """Return where a ratio's bar starts and ends, and where 1 is, in percent of a log scale."""
    low, high = math.log(max(min(*ratios, 0.8), 1e-3)), math.log(max(*ratios, 1.25))
    one, end = (100 * (each - low) / (high - low) for each in (0, math.log(max(ratio, 1e-3))))
    return {
        "one": round(one, 1),
        "left": round(min(one, end), 1),
        "width": round(abs(end - one), 1),
    }
