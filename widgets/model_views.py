"""What each tab of the Model panel shows of one model."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

import workbench as wb
from widgets import figures
from widgets.controls import Markup, bullets, counted, empty, tag
from widgets.desk import PIN_LABELS, Desk, Pick
from widgets.wording import short
from workbench.judging.analysis.account import Account
from workbench.judging.plots.drawing import with_unit
from workbench.search.population import brief

_MOST_HINTS = 5


def _image(description: str, draw: Callable[[], Figure]) -> Markup:
    png = figures.png(draw, transparent=True)
    return tag(
        "div", tag("img", alt=description, src=f"data:image/png;base64,{png}"), kind="wb-plot"
    )


def _stack(*parts: Markup) -> Markup:
    return tag("div", *parts, kind="wb-stack")


def _errors(model: wb.Model, data: wb.Dataset) -> dict[str, str]:
    try:
        scores = [short(each, 4) for each in np.array(model.rmse(data), ndmin=1)]
    except wb.DivergenceError:
        scores = ["diverges"] * len(model.outputs)
    return dict(zip(model.outputs, scores, strict=True))


def free_run_error(model: wb.Model, data: wb.Dataset) -> str:
    """Each output's RMSE as text, or that the model diverges."""
    errors = _errors(model, data)
    return ", ".join(text + f" for {name}" * (len(errors) > 1) for name, text in errors.items())


def _table(heads: list[str], rows: list[list[str]]) -> Markup:
    lines = (tag("tr", *(tag("td", cell) for cell in cells)) for cells in rows)
    return tag("table", tag("tr", *(tag("th", head) for head in heads)), *lines)


def simulation(desk: Desk, pick: Pick) -> Markup:
    """The free run on the search's data."""
    search = desk.search
    return _image(
        "The simulation against the data",
        lambda: figures.simulation(pick.model, search.data, search.linear),
    )


def responses(desk: Desk, pick: Pick) -> Markup:
    """Step responses and gain curves."""
    return _image(
        "Step responses and gain curves", lambda: figures.responses(pick.model, desk.search.data)
    )


def residuals(desk: Desk, pick: Pick) -> Markup:
    """The correlation tests: verdicts, hints and plots."""
    data = desk.search.data
    tests = Account(pick.model, data).tests
    passed = {
        True: ("✓ Passed: no trace of the inputs", "wb-done"),
        False: ("✗ Failed: the inputs leave a trace", "wb-error"),
        None: ("Inputs not testable", ""),
    }[tests.passed]
    white = {True: [("✓ White", "wb-done")], False: [("Not white", "")], None: []}[tests.white]
    verdicts = [passed, *white, (f"Φ = {short(tests.excess)}", "")]
    verdicts += [("Errors a sample ahead", "")] * (tests.kind == "one step" and data.dynamic)
    asides = [*tests.feedback, *tests.notes, *(f"Not testable: {n}" for n in tests.not_testable)]
    return _stack(
        tag("div", *(tag("span", words, kind=f"wb-chip {tone}") for words, tone in verdicts)),
        bullets(tests.hints[:_MOST_HINTS]),
        tag("div", bullets(asides), kind="wb-soft"),
        _image("The correlation plots", lambda: figures.correlations(tests, data)),
    )


def comparison(desk: Desk, pick: Pick) -> Markup:
    """The pinned models beside the one that is shown."""
    if not desk.pinned:
        return empty("Pin a model, then select another to compare the two.")
    picks = dict(zip(PIN_LABELS, desk.pinned, strict=False))
    if all(each.model != pick.model for each in desk.pinned):
        picks["shown"] = pick
    data, objectives = desk.search.data, desk.search.state.aims.objectives
    rows = [
        [
            name,
            *(short(kept.scores.get(each.name, float("nan")), 4) for each in objectives),
            str(kept.model.parameters),
        ]
        for name, kept in picks.items()
    ]
    models = {name: kept.model for name, kept in picks.items()}
    return _stack(
        _table(["Model", *map(desk.axis_label, objectives), "Fitted numbers"], rows),
        *(
            tag("p", tag("b", name), tag("code", "\n".join(brief(model, 4))), kind="wb-named")
            for name, model in models.items()
        ),
        _image("The residuals of each model", lambda: figures.comparison(models, data)),
    )


def final_test(desk: Desk, pick: Pick) -> Markup:
    """The locked data's verdict, but only on a model for which it was asked."""
    test, search, looks = desk.test, desk.search, len(desk.tested)
    if test is None:
        return empty("Nothing is locked away. Lock a range in the Data panel, or pass test=.")
    caution = "Choosing among models by this score makes it too hopeful."
    history = f"{counted(looks, 'model')} scored on them so far. {caution}" if looks else caution
    about = tag(
        "p", f"The search has never seen these {len(test):,} rows. {history}", kind="wb-soft"
    )
    if pick.model not in desk.tested:
        return about
    kind, several = "Free-run RMSE" if test.dynamic else "RMSE", bool(test.outputs[1:])
    rows = []
    for title, model in {"This model": pick.model, "Linear baseline": search.linear}.items():
        seen, unseen = _errors(model, search.data), _errors(model, test)
        for name in search.data.outputs:
            whose = f", {with_unit(name, test.units.get(name))}" * several
            rows.append([title + whose, seen[name], unseen[name]])
    head = kind if several else with_unit(kind, test.units.get(test.output))
    table = _table([head, "On the search's data", "On the locked data"], rows)
    try:
        plot = _image(
            "The simulation against the locked data",
            lambda: figures.simulation(pick.model, test, search.linear),
        )
    except wb.DivergenceError as error:
        plot = tag("p", str(error), kind="wb-sentence wb-error")
    return _stack(about, table, plot)
