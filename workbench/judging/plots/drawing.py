"""What all plots share: their axes, their colours, and text that is never read as mathematics."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.typing import ColorType

from workbench.arrays import Floats
from workbench.data.units import name_and_unit

# From Okabe and Ito's palette for colour-blind readers; each shows on white and on black.
BLUE, ORANGE, RED, GREY = "#2b8cc4", "#e69f00", "#d55e00", "#8c8c8c"

Panels: TypeAlias = Axes | Iterable[Axes] | Figure | SubFigure | None
"""Where to draw several panels: on one axes each, in an empty figure, or in a new one."""

_TIME_UNITS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}


def panel(ax: Axes | None, size: tuple[float, float] = (8.0, 3.4)) -> Axes:
    """`ax`, or new axes of `size` inches."""
    return panels(ax, 1, size)[0]


def panels(
    axes: Panels,
    count: int,
    size: tuple[float, float],
    stacked: bool = False,
    kinds: int = 1,
    alike: bool = True,
) -> list[Axes]:
    """`count` axes of `size` inches each: `stacked` over one x axis, or in rows with one y axis.

    Several `kinds` have a row each, and share no axis between rows. Unless `alike`, no y axis
    is shared.
    """
    columns = 1 if stacked else count // kinds if kinds > 1 else math.ceil(count / -(-count // 4))
    rows = math.ceil(count / columns)
    if axes is None:
        from matplotlib import pyplot  # not before it is needed: it is unsafe off the main thread

        inches = size[0] * columns + 0.6 * (count > 1), size[1] * rows + 0.5 * stacked
        axes = pyplot.figure(figsize=inches, layout="constrained")
    if isinstance(axes, Figure | SubFigure):
        shared: Any = "row" if kinds > 1 else alike and not stacked
        grid = axes.subplots(rows, columns, sharex=stacked, sharey=shared, squeeze=False)
        for spare in grid.flat[count:]:
            spare.remove()
        axes = grid.flat[:count]
    found: list[Axes] = [axes] if isinstance(axes, Axes) else list(np.ravel(np.array(axes, object)))
    if len(found) != count:
        raise ValueError(f"This plot needs {count} axes, not {len(found)}. Or pass it a Figure.")
    for ax in found:
        ax.spines[["top", "right"]].set_visible(False)
    return found


def one_or_all(found: list[Axes]) -> Any:
    """The only axes, or the list of several."""
    return found if found[1:] else found[0]


def leads_row(ax: Axes) -> bool:
    """Whether no other panel stands to the left of `ax`."""
    place = ax.get_subplotspec()
    return place is None or place.is_first_col()


def ink(ax: Axes) -> ColorType:
    """The colour of text on `ax`, which follows a light or a dark style."""
    return ax.xaxis.label.get_color()


def label(ax: Axes, x: str | None = None, y: str | None = None, width: int = 32) -> None:
    """Name the axes, in lines of `width` characters for the vertical one."""
    if x is not None:
        ax.set_xlabel(textwrap.fill(x, 40, max_lines=2), parse_math=False)
    if y is not None:
        ax.set_ylabel(textwrap.fill(y, width, max_lines=3), parse_math=False)


def legend(ax: Axes, columns: int = 3, title: str | None = None) -> None:
    """A legend above the axes, where it hides no data."""
    box = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        title=title and textwrap.fill(title, 36, max_lines=2),
        alignment="left",
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
        columnspacing=1.2,
        handlelength=1.5,
        labelcolor=ink(ax),
    )
    for text in [box.get_title(), *box.get_texts()]:
        text.set_parse_math(False)


def spans_decades(values: Floats) -> bool:
    """Whether the finite `values` are better shown on a logarithmic scale."""
    known = values[np.isfinite(values)]
    return bool(len(known) and 0 < 20 * known.min() < known.max())


def fit_scale(ax: Axes, values: Floats) -> None:
    """Make the y axis logarithmic if `values` span decades."""
    if spans_decades(values):
        ax.set_yscale("log")


def with_unit(text: str, unit: str | None) -> str:
    """`text`, with the unit in brackets where there is one."""
    return f"{text} ({unit})" if unit and unit != name_and_unit(text)[1] else text


def time_unit(period: float | None, samples: float) -> tuple[float, str]:
    """The length of a sample in a unit that suits a span of `samples`, and that unit's name."""
    if not period:
        return 1.0, "samples"
    name = next((n for n, seconds in _TIME_UNITS.items() if period * samples >= 3 * seconds), "s")
    return period / _TIME_UNITS[name], name


def chosen(names: str | Sequence[str] | None, default: Sequence[str]) -> list[str]:
    """One name or several as a list, or else `default`."""
    found = list(default) if names is None else [names] if isinstance(names, str) else list(names)
    if not found:
        raise ValueError("There is no input to draw.")
    return found
