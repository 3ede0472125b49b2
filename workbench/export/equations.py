"""A model's step as assignments, and its Jacobian as further ones."""

from functools import cache

from workbench.export.formulas import CHOICE, NUMBER, ZERO, Formulas, slope
from workbench.export.layout import StateLayout
from workbench.model.expression.nodes import ONE, Call, Node, Number, Signal, call, total
from workbench.model.kernels.program import LIMITS, UNDER_WAY
from workbench.model.step import Line

Slopes = dict[Signal, Node]

_RESTING, _WITHIN = Signal("resting"), {"max": "greater_equal", "min": "less_equal"}
_COMPLETE = Signal("\0complete")


class Equations:
    """The `values` set `now`: each remembered line, and then each output. `slopes` set `jacobian`.

    Its rows are the estimator's states and then the outputs, and `entries` are not always zero.
    """

    def __init__(self, layout: StateLayout, formulas: Formulas) -> None:
        self._layout, self._formulas, self._slope = layout, formulas, cache(slope)
        self._lines: dict[Signal, tuple[Node, Slopes]] = {}
        for line in layout.step.lines:
            self._lines[Signal(line.name)] = self._line(line)
        shown = layout.step.lines[-len(layout.outputs) :]
        rows = [(each.place, each.line) for each in layout.memories]
        rows += enumerate(shown, layout.states)
        found = [(place, *self._lines[Signal(line.name)]) for place, line in rows]
        now = {f"now[{row}]": value for row, (_, value, _) in enumerate(found)}
        self.entries = {
            (place, layout.columns[by]): entry
            for place, _, slopes in found[: None if layout.estimates else len(layout.resting)]
            for by, entry in slopes.items()
        }
        jacobian = {f"jacobian[{i}, {j}]": entry for (i, j), entry in sorted(self.entries.items())}
        self.values = list(formulas.statements(now, "t"))
        self.slopes = list(formulas.statements(jacobian, "d"))

    def _line(self, line: Line) -> tuple[Node, Slopes]:
        """The line's value, and its slopes by the past and the noises."""
        layout, formulas = self._layout, self._formulas
        tree, noise = total(line.terms), Signal(line.name, -1)
        if noise in layout.columns:  # it comes once a sample, however many parts that is taken in
            parted = layout.elastic and not line.name.endswith("\0noise")
            tree = call("add", tree, call("mul", _COMPLETE, noise) if parted else noise)
        if layout.elastic and "\0disturbance" in line.name:
            held = call("mul", call("sub", ONE, _COMPLETE), Signal(line.name, 1))
            tree = call("add", call("mul", _COMPLETE, tree), held)
        value, partials = self._tree(tree)
        if line.name in layout.filters:
            assert isinstance(line.terms[0], Call)
            value = formulas.of(CHOICE, _RESTING, self._tree(line.terms[0].args[1])[0], value)
        slopes: Slopes = {}
        for read, partial in partials.items():
            self._add(slopes, partial, self._lines[read][1] if read.lag == 0 else {read: ONE})
        for entry in slopes.values():
            formulas.named(entry)
        stem = layout.stems.get(line.name)
        return formulas.named(value, f"now_{stem}" if stem else ""), slopes

    def _tree(self, node: Node) -> tuple[Node, Slopes]:
        """The value of `node`, and its slopes by the signals in it that the state can move."""
        if not isinstance(node, Call):
            moves = node in self._layout.columns or (node in self._lines and self._lines[node][1])
            return self._leaf(node), {node: ONE} if moves and isinstance(node, Signal) else {}
        formulas, name = self._formulas, LIMITS.get(node.name, node.name)
        args, inner = zip(*map(self._tree, node.args), strict=True)
        value = formulas.of(name, *args)
        slopes: Slopes = {}
        if node.name in LIMITS:  # only the search for rest heeds a limit's slope
            beyond = formulas.of(CHOICE, _RESTING, ZERO, ONE)
            factor = formulas.of(CHOICE, formulas.of(_WITHIN[name], *args), ONE, beyond)
            self._add(slopes, factor, inner[0])
            return value, slopes
        for side in (side for side, some in enumerate(inner) if some):
            at = {"a": args[0], "b": args[-1], "v": value}
            self._add(slopes, formulas.filled(self._slope(name, side), at), inner[side])
        return value, slopes

    def _leaf(self, leaf: Number | Signal) -> Node:
        layout, formulas = self._layout, self._formulas
        if isinstance(leaf, Number):
            number = Number(float(leaf.value), True)
            if leaf.name not in layout.stems:
                return number
            name = f"par_{layout.stems[leaf.name]}"
            return formulas.named(formulas.of(NUMBER, number, Signal(name)), name)
        if leaf == UNDER_WAY:
            moving = formulas.of(CHOICE, Signal("started or resting"), ONE, ZERO)
            return formulas.named(moving, "under_way")
        if leaf.lag < 0:
            return Signal(f"noise[{layout.columns[leaf] - layout.states}]")
        if leaf in self._lines:
            return self._lines[leaf][0]
        return Signal("complete" if leaf == _COMPLETE else layout.spelt(leaf))

    def _add(self, slopes: Slopes, factor: Node, others: Slopes) -> None:
        for by, entry in others.items():
            term = self._formulas.of("mul", factor, entry)
            slopes[by] = self._formulas.of("add", slopes[by], term) if by in slopes else term
