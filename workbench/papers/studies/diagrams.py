"""Drawings that explain the algorithms: trees, ranks and niches."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from workbench.judging.plots import drawing
from workbench.judging.plots.drawing import BLUE, GREY, ORANGE, RED, Panels, label
from workbench.model.expression import printing
from workbench.model.expression.nodes import Call, Node, Path, Signal, postfix, walk
from workbench.search.preferences import Goal, rank

_SYMBOLS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "pow": "^", "sqrt": "√", "square": "x²"}
_TINTS = ("#cfe6f5", "#fbe3ae")
_NEW = "#bfe8d8"


def tree(root: Node, ax: Axes | None = None) -> Axes:
    """One tree."""
    ax = drawing.panel(ax, (3.6, 2.4))
    _draw(ax, [root], {})
    return ax


def breeding(
    parents: Sequence[Sequence[Node]], children: Sequence[Sequence[Node]], axes: Panels = None
) -> list[Axes]:
    """One or two parents above their children, each a list of genes.

    Each node has the colour of the parent that it came from, or green if it is new. Nodes are
    traced by identity, so the parents must share none.
    """
    if axes is None:
        from matplotlib import pyplot

        shape = (2, len(parents))
        size = (4.2 * len(parents), 4.2)
        axes = pyplot.subplots(*shape, figsize=size, layout="constrained")[1].flat
    found = drawing.panels(axes, len(parents) + len(children), (4.2, 2.1))
    tints = {
        id(node): tint
        for genes, tint in zip(parents, _TINTS, strict=False)
        for gene in genes
        for node in postfix([gene])
    }
    for place, (ax, genes) in enumerate(zip(found, [*parents, *children], strict=True)):
        role, number = divmod(place, len(parents))
        # The nodes above a cut are rebuilt, but stay those of the parent in the same column.
        rebuilt = {
            id(node): _TINTS[number]
            for gene, before in zip(genes, parents[number], strict=False)
            for node in _spine(gene, before)
        }
        _draw(ax, genes, rebuilt | tints, _NEW)
        suffix = f" {number + 1}" * (len(parents) > 1)
        ax.set_title(("parent", "child")[role] + suffix, fontsize="medium")
    return found


def _spine(after: Node, before: Node) -> list[Node]:
    """The nodes of `after` that stand where they stood in `before`, above a changed subtree."""
    if not (isinstance(after, Call) and isinstance(before, Call) and after.name == before.name):
        return []
    changed = [pair for pair in zip(after.args, before.args, strict=True) if pair[0] is not pair[1]]
    return [after, *_spine(*changed[0])] if len(changed) == 1 else []


def _draw(ax: Axes, genes: Sequence[Node], tints: Mapping[int, str], rest: str = _TINTS[0]) -> None:
    slots, depth = count(), 1
    for gene in genes:
        places: dict[Path, float] = {}
        for path, node in walk(gene):
            below = [places[(*path, i)] for i in range(len(getattr(node, "args", ())))]
            x = places[path] = float(np.mean(below)) if below else next(slots)
            for child in below:
                ax.plot([x, child], [-len(path), -len(path) - 1], color=GREY, linewidth=1)
            box = {"boxstyle": "round,pad=0.35", "fc": tints.get(id(node), rest), "ec": GREY}
            style = {"ha": "center", "va": "center", "color": "black", "parse_math": False}
            ax.text(x, -len(path), _symbol(node), bbox=box, **style)  # type: ignore[arg-type]
            depth = max(depth, len(path))
    ax.set(xlim=(-0.7, next(slots) - 0.3), ylim=(-depth - 0.4, 0.4))
    ax.set_axis_off()


def _symbol(node: Node) -> str:
    if isinstance(node, Call):
        return _SYMBOLS.get(node.name, node.name)
    return printing.plain(isinstance(node, Signal) and node.lag > 0, digits=2).write(node)


def ranks(points: pd.DataFrame, goals: Iterable[Goal] = (), ax: Axes | None = None) -> Axes:
    """The first two columns of `points`, each row with its rank. Those of rank 0 are ringed."""
    goals = tuple(goals)
    ranked, ax = rank(points, goals), _plane(points, ax)
    x, y = points.to_numpy(float).T[:2]
    ax.plot(x[ranked == 0], y[ranked == 0], "o", color=ORANGE, markersize=12, mfc="none", mew=1.5)
    _annotate(ax, points, map(str, ranked))
    for goal in goals:
        line = ax.axvline if goal.objective == points.columns[0] else ax.axhline
        leads = goal.priority > min(each.priority for each in goals)
        line(
            goal.value, color=RED, linewidth=1.8 if leads else 0.8, linestyle="-" if leads else "--"
        )
    return ax


def niches(
    points: pd.DataFrame,
    size: float,
    around: Collection[object] = (),
    fitness: Iterable[float] = (),
    ax: Axes | None = None,
) -> Axes:
    """Points scaled to [0, 1], with the niche of `size` `around` some rows, and their `fitness`."""
    ax = _plane(points, ax)
    for name, (x, y) in points.loc[list(around)].iterrows():
        ax.add_patch(Rectangle((x - size, y - size), 2 * size, 2 * size, color=ORANGE, alpha=0.2))
        ax.text(x - 0.9 * size, y - 0.9 * size, str(name), weight="bold", parse_math=False)
    _annotate(ax, points, (f"{value:.1f}" for value in fitness))
    ax.set_aspect("equal")
    return ax


def _plane(points: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = drawing.panel(ax, (4.2, 3.6))
    ax.plot(*points.to_numpy(float).T[:2], "o", color=BLUE, markersize=5, zorder=3)
    ax.margins(0.1)
    label(ax, *map(str, points.columns[:2]))  # type: ignore[arg-type]
    return ax


def _annotate(ax: Axes, points: pd.DataFrame, texts: Iterable[str]) -> None:
    for (x, y, *_), text in zip(points.to_numpy(float), texts, strict=False):
        ax.annotate(text, (x, y), (6, 5), textcoords="offset points")
