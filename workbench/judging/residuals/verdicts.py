"""What the correlation tests found, as verdicts, sentences and a table."""

import html
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from workbench.data.columns import listed
from workbench.judging.residuals.curves import TESTS, Curve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HINTS_A_CURVE = 3
_HINTS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationTests:
    """The verdicts on the residuals of all tested outputs. One is None if it was not testable."""

    curves: tuple[Curve, ...]
    excess: float
    """Φ, the objective: how far the textbook correlations to lag 20 pass ±1.96/√N, in sum."""
    kind: str | None
    """Which residuals were tested: "free run", "one step", or None if the caller did not say."""
    samples: int
    lags: int
    whitening: int
    """The order of the autoregression that whitened the residuals for the input tests."""
    data_notes: tuple[str, ...]
    optimised: bool
    """Whether the model was evolved to reduce these correlations on these same rows."""
    disturbed: tuple[str, ...] = ()
    """The tested outputs to which the model gives a coloured disturbance."""

    @property
    def passed(self) -> bool | None:
        """Whether nothing of the inputs is left in the residuals: one test at the 5% level."""
        return self._verdict("passed")

    @property
    def white(self) -> bool | None:
        """Whether the residuals are uncorrelated with their own past: one test at the 5% level."""
        return self._verdict("white")

    @property
    def hints(self) -> list[str]:
        """The likely causes of a failed verdict. Inputs come first, and the strongest of those."""
        # A missing term also shows in the residuals' variance and colour, so those come after.
        return [
            *self._findings("ue", "u2e"),
            *self._findings("eeu", "u2e2"),
            *self._findings("ee"),
        ]

    @property
    def feedback(self) -> list[str]:
        """Signs that an input reacts to the output, as it does under a controller."""
        return self._findings("eu")

    @property
    def not_testable(self) -> list[str]:
        """The tests that the data cannot support, each with its reason."""
        groups = defaultdict(list)
        for curve in self.curves:
            if curve.untestable:
                groups[curve.output, curve.untestable].append(curve)
        reasons = [
            _about(same[0], f"{self._name(same)}: {why}") for (_, why), same in groups.items()
        ]
        if [len(curves) for curves in groups.values()] == [len(self.curves)]:
            return reasons
        if all(curve.input is None for curve in self.curves):
            reasons.append("input tests: there are no inputs")
        return reasons

    @property
    def notes(self) -> list[str]:
        """What to bear in mind when reading the verdicts."""
        notes = []
        if self.optimised:
            notes.append(
                "The search optimised these correlations on these rows, so a pass here proves "
                "little. Test on other data."
            )
        if self.disturbed and self.kind == "free run":
            notes.append(
                f"The model has a coloured disturbance on {listed(self.disturbed)}, which colours "
                "free-run residuals by design. The one-step ones should be white: kind='one step'."
            )
        elif self.disturbed and self.white is False:
            notes.append("With the right plant and disturbance, one-step residuals are white.")
        elif self.passed and self.white is False:
            notes.append(
                "Coloured residuals that owe nothing to the inputs are what a correct model "
                "leaves when the disturbances are coloured."
            )
        if self.lags and any(c.test == "ue" and 0 in _peak_lags(c) for c in self.curves):
            notes.append("A correlation at lag 0 may also be a controller that reacts at once.")
        if findings := self._findings("ye_u2", "ye_e2"):
            notes.append(f"The Billings-Zhu tests, which decide no verdict, fail: {findings[0]}.")
        return [*notes, *self.data_notes]

    def to_frame(self) -> pd.DataFrame:
        """A row for each test, input and lag that was tested, and for each of several outputs.

        `correlation` is the textbook value. `tested` is the one that the bands `pointwise` and
        `familywise` apply to; it differs where the residuals had to be whitened.
        """
        columns = {
            "correlation": "raw",
            "tested": "values",
            "pointwise": "pointwise",
            "familywise": "familywise",
            "outside": "outside",
        }
        frame = pd.DataFrame(
            {
                "output": [curve.output for curve in self.curves for _ in curve.values],
                "test": [curve.test for curve in self.curves for _ in curve.values],
                "input": [curve.input for curve in self.curves for _ in curve.values],
                "lag": np.tile(np.arange(self.lags + 1), len(self.curves)),
            }
            | {
                name: np.concatenate([getattr(curve, field) for curve in self.curves])
                for name, field in columns.items()
            }
        )
        frame = frame if self.curves[0].output else frame.drop(columns="output")
        return frame.dropna(subset="tested", ignore_index=True)

    def plot(
        self, inputs: str | Sequence[str] | None = None, figure: "Figure | None" = None
    ) -> "Figure":
        """Draw a row of tests for each input, or for those named, with both bands.

        They go on `figure` if one is given, which keeps pyplot out of other threads.
        """
        from workbench.judging.residuals.plot import draw

        title = f"{self._heading()}\n" + "     ".join(map(": ".join, self._verdicts()))
        title += "     (optimised on these rows)" * self.optimised
        caption = (
            f"All but φ(ε, ε) are of the residuals whitened by an AR({self.whitening}) filter."
        )
        return draw(self.curves, title, caption if self.whitening else "", inputs, figure)

    def __bool__(self) -> bool:
        """The same as `passed`, so that `if tests:` cannot wave a failure through."""
        return bool(self.passed)

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *(f"  {a:<13}{b}" for a, b in self._rows())])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{label}</th><td {left}>{html.escape(text)}</td></tr>"
            for label, text in self._rows()
        )
        # These classes stop Jupyter from typesetting a name that holds dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{self._heading()}</b></p><table>{rows}</table></div>"
        )

    def _verdict(self, family: str) -> bool | None:
        curves = [c for c in self.curves if TESTS[c.test].family == family and not c.untestable]
        return not any(curve.outside.any() for curve in curves) if curves else None

    def _findings(self, *tests: str) -> list[str]:
        """A sentence for each peak outside the family-wise band, the clearest first."""
        found = [
            (abs(curve.values[lag]) / curve.pointwise[lag], self._sentence(curve, lag))
            for curve in self.curves
            if curve.test in tests and not self._by_design(curve)
            for lag in _peak_lags(curve)
        ]
        return [sentence for _, sentence in sorted(found, key=lambda pair: -pair[0])]

    def _by_design(self, curve: Curve) -> bool:
        """Whether the model's own disturbance accounts for colour in this curve."""
        own = curve.output in self.disturbed if curve.output else bool(self.disturbed)
        return own and curve.test == "ee" and self.kind == "free run"

    def _sentence(self, curve: Curve, lag: int) -> str:
        lag += curve.test == "eeu"  # its lag 0 is already one row back
        when = "" if not self.lags else f"[k-{lag}]" if lag else "[k]"
        return _about(curve, TESTS[curve.test].finding.format(u=curve.input, when=when))

    def _name(self, curves: list[Curve]) -> str:
        """Name some tests by their symbols, and their inputs unless all inputs are meant."""
        inputs = dict.fromkeys(curve.input for curve in curves if curve.input is not None)
        tests = ", ".join(dict.fromkeys(TESTS[curve.test].symbol for curve in curves))
        own = [curve for curve in self.curves if curve.output == curves[0].output]
        if len(curves) in (len(own), sum(curve.input in inputs for curve in own)):
            tests = "all tests"
        every = not inputs or any(curve.input is None for curve in curves)
        return tests if every else f"{tests} of {', '.join(inputs)}"

    def _heading(self) -> str:
        if not self.lags:
            return f"Correlation tests of {self.samples:,} steady-state residuals"
        kind = self.kind.replace(" ", "-") if self.kind else "given"
        return f"Correlation tests of {self.samples:,} {kind} residuals, lags 0 to {self.lags}"

    def _verdicts(self) -> list[tuple[str, str]]:
        passed = {True: "yes, no trace of the inputs", False: "no, the inputs leave a trace"}
        white = {True: "yes", False: "no"}
        return [
            ("passed", "not testable" if self.passed is None else passed[self.passed]),
            ("white", "not testable" if self.white is None else white[self.white]),
            ("excess Φ", f"{self.excess:.3g}"),
        ]

    def _rows(self) -> list[tuple[str, str]]:
        hints = self.hints
        if len(hints) > _HINTS_SHOWN:
            hints[_HINTS_SHOWN - 1 :] = [f"and {len(hints) - _HINTS_SHOWN + 1} more in .hints"]
        lists = {
            "hints": hints,
            "feedback": self.feedback,
            "not testable": self.not_testable,
            "notes": self.notes,
        }
        return self._verdicts() + [
            ("" if i else label, line)
            for label, lines in lists.items()
            for i, line in enumerate(lines)
        ]


def _about(curve: Curve, text: str) -> str:
    return f"{curve.output}: {text}" if curve.output else text


def _peak_lags(curve: Curve) -> list[int]:
    """The strongest lag of each unbroken run of lags outside the band, strongest first."""
    outside, sizes = np.flatnonzero(curve.outside), np.abs(curve.values) / curve.pointwise
    runs = np.split(outside, np.flatnonzero(np.diff(outside) > 1) + 1)
    peaks = [int(run[sizes[run].argmax()]) for run in runs if len(run)]
    return sorted(peaks, key=lambda lag: -sizes[lag])[:_HINTS_A_CURVE]
