"""Writes a search and its steering as a notebook that repeats it, without panels or other files."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import nbformat

import workbench as wb
from widgets import notebook
from widgets.wording import intention
from workbench.search.population import Aims
from workbench.search.state import State

_NEW: Any = nbformat.v4
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_CHECK = """\
if [model.plant() for model in search.front] != recorded["front"]:
    raise RuntimeError(
        "The front differs from the recorded one. A search repeats exactly only with the same "
        "release, kind of processor and objectives."
    )
search.front"""


def record_notebook(search: wb.Search, title: str = "") -> str:
    """The text of a notebook that replays `search` from its seed, and ends on the same front."""
    state = search.state
    recorded = {
        "data": search.data.to_dict(),
        "added": [model.to_dict() for change in state.log for model in change.added],
        "front": [model.plant() for model in state.archive.preferable],
    }
    packed = _NEW.new_code_cell(f"recorded = json.loads({json.dumps(recorded)!r})")
    packed.metadata["jupyter"] = {"source_hidden": True}
    cells = [
        _words(
            f"# Record: {_plain(title or ', '.join(search.data.outputs))}",
            "This notebook repeats a search and each act of steering. The folded cell holds the "
            "data that the search saw, any equations that were added, and the final front.",
        ),
        _code("import json\n", "import workbench as wb", "from workbench import plots"),
        packed,
        _code('data = wb.Dataset.from_dict(recorded["data"])', "data"),
        *_own_functions(state),
        *_history(search, state),
        _words("## The result", "The next cell fails if the front is not the recorded one."),
        _code(_CHECK),
    ]
    if len(state.archive):
        cells += [_code("plots.front(search);"), _code("search.recommend()")]
    return str(_NEW.writes(_NEW.new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})))


def _code(*lines: str) -> Any:
    return _NEW.new_code_cell("\n".join(lines))


def _words(*paragraphs: str) -> Any:
    return _NEW.new_markdown_cell("\n\n".join(paragraphs))


def _plain(text: str) -> str:
    """`text` for Markdown, where none of it is markup or mathematics."""
    special = re.sub(r"[&<>\\`*_\[\]~#|]", lambda m: f"&#{ord(m[0])};", " ".join(text.split()))
    return special.replace("$", "<span>&#36;</span>")


def _history(search: wb.Search, state: State) -> Iterator[Any]:
    first, problem = state.log[0].aims, search.problem
    settings = search.method.to_dict()["settings"]
    usual = wb.method(search.method.name).to_dict()["settings"]
    changed = "".join(
        f", {key}={value!r}" for key, value in settings.items() if value != usual[key]
    )
    arguments = [
        "data",
        *_aims(first),
        f"method=wb.method({search.method.name!r}{changed})",
        f"max_lag={problem.max_lag}",
        f"feedthrough={problem.feedthrough}",
        f"seed={search.seed}",
        *[f"template={search.template!r}"] * bool(search.template),
        *[f"loss={problem.loss!r}"] * (problem.loss != "squared"),
    ]
    yield _words("## The start", _plain(intention(first)))
    lines, added = [f"search = {_call('wb.Search', arguments)}"], 0
    for before, change in zip(state.log, state.log[1:], strict=False):
        yield _code(*lines, *_run(change.generation - before.generation))
        aims = change.aims
        said = "An equation joins the search." if change.added else _plain(intention(aims))
        yield _words(f"## After generation {change.generation}", said)
        if change.added:
            places = range(added, added := added + len(change.added))
            models = [f'wb.Model.from_dict(recorded["added"][{place}])' for place in places]
            lines = [f"# {repr(model)!r}" for model in change.added]
            lines.append(_call("search.add", [*models, "refit=False"]))
        elif (aims.ranked, aims.monitored) == (before.aims.ranked, before.aims.monitored):
            lines = [f"search.prefer({_goals(aims)})"]
        else:
            lines = [_call("search.set_objectives", _aims(aims))]
    yield _code(*lines, *_run(state.generation - state.log[-1].generation))


def _run(generations: int) -> list[str]:
    return [f"search.run(generations={generations})"] * bool(generations)


def _call(function: str, arguments: Sequence[str]) -> str:
    return "\n".join([f"{function}(", *(f"    {each}," for each in arguments), ")"])


def _aims(aims: Aims) -> list[str]:
    ranked, monitored = (", ".join(map(_objective, each)) for each in (aims.ranked, aims.monitored))
    return [f"objectives=[{ranked}]", f"monitor=[{monitored}]", f"goals={_goals(aims)}"]


def _goals(aims: Aims) -> str:
    goals = (
        f"wb.Goal({goal.objective!r}, {_number(goal.value)}, priority={goal.priority})"
        for goal in aims.goals
    )
    return f"[{', '.join(goals)}]"


def _number(value: float) -> str:
    return repr(value) if abs(value) < float("inf") else f"float('{value}')"


def _is_own(objective: wb.Objective) -> bool:
    if objective.recipe:
        return objective.recipe[0] == "unsupplied"
    return objective.name not in wb.OBJECTIVES


def _objective(objective: wb.Objective) -> str:
    if _is_own(objective):
        return f"own[{objective.name!r}]"
    if not objective.recipe:
        return repr(objective.name)
    maker, arguments = objective.recipe
    return f"wb.objectives.{maker}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})"


def _own_functions(state: State) -> Iterator[Any]:
    """Cells that define the user's objectives, from the notebook's functions of those names."""
    own = {o.name: o for change in state.log for o in change.aims.objectives if _is_own(o)}
    if not own:
        return
    yield _words(
        "## Your own objectives",
        "Each function is copied as it stood in the notebook. If one reads more than modules, "
        "numbers, text and other functions, or is shown as `None`, complete it here.",
    )
    variables, sources, entries = notebook.variables(), dict[str, str](), []
    for name, objective in own.items():
        _copy(name, variables.get(name), sources)
        described = f"name={name!r}, label={objective.label!r}, unit={objective.unit!r}"
        function = name if name in sources else None
        entries.append(f"    {name!r}: wb.objectives.custom({function}, {described}),")
    yield _code(*sources.values(), "own = {", *entries, "}")


def _copy(name: str, value: object, sources: dict[str, str]) -> None:
    """Put code that defines `name` into `sources`, with that of the names which it reads."""
    if name in sources:
        return
    if isinstance(value, ModuleType):
        sources[name] = f"import {value.__name__} as {name}"
    elif isinstance(value, int | float | str):
        sources[name] = (
            f"{name} = {_number(float(value)) if isinstance(value, float) else repr(value)}"
        )
    elif isinstance(value, FunctionType) and value.__module__ != "__main__":
        sources[name] = f"from {value.__module__} import {value.__name__} as {name}"
    elif isinstance(value, FunctionType):
        sources[name] = ""  # so that a function which calls itself is copied once
        for read, found in inspect.getclosurevars(value).globals.items():
            _copy(read, found, sources)
        del sources[name]
        sources[name] = f"\n\n{textwrap.dedent(inspect.getsource(value))}\n"
