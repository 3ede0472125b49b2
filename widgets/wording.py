"""Says in plain words what a search is trying to do, and how far it has come."""

from collections.abc import Sequence

import numpy as np

import workbench as wb
from widgets.controls import counted
from widgets.runner import meeting_all
from workbench.search.population import Aims


def short(value: float, digits: int = 3, padded: bool = False) -> str:
    """`value` to `digits` significant digits, `padded` with zeros if asked; whole ones in full."""
    if not np.isfinite(value):
        return "–" if np.isnan(value) else "∞" if value > 0 else "−∞"
    if abs(value) < 1e6 and (value % 1 == 0 or abs(value) >= 10 ** (digits - 1)):
        return f"{value:.0f}"
    return f"{value:{'#' * padded}.{digits}g}"


def _joined(items: Sequence[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def _lowering(names: Sequence[str]) -> str:
    if names[1:]:
        return f"to find the best trade-offs between {_joined(names)}"
    return f"to lower {names[0]}"


def intention(aims: Aims) -> str:
    """The order in which the goals and objectives count, as one sentence."""
    steps, names = [], aims.ranked_names
    for priority in sorted({goal.priority for goal in aims.goals}, reverse=True):
        level = [goal for goal in aims.goals if goal.priority == priority]
        wishes = [goal for goal in level if goal.value < np.inf]
        free = [name for name in names if name not in {goal.objective for goal in level}]
        if priority == 1 and free:  # on the lowest level, no goal means "as low as can be"
            traded = f", or else to get nearer to {_joined(wishes)}" if wishes else ""
            steps.append(_lowering(free) + traded)
            break
        steps += [f"to reach {_joined(wishes)}"] if wishes else []
    else:
        steps.append(_lowering(names))
    return f"The search is trying {'first ' * bool(steps[1:])}{', then '.join(steps)}."


def attainment(archive: wb.Population) -> str:
    """Whether the goals are met, and if not, the first that stands in the way."""
    goals = archive.aims.goals
    if not goals or not len(archive):
        return ""
    if count := meeting_all(archive):
        verb = "meets" if count == 1 else "meet"
        return f"{counted(count, 'model')} {verb} {'all goals' if goals[1:] else 'the goal'}."
    nearest = archive.within_goals()
    missed = max((g for g in goals if not nearest.meets(g).any()), key=lambda g: g.priority)
    together = " together with the other goals" * bool(archive.meets(missed).any())
    return f"No model meets {missed}{together} yet."
