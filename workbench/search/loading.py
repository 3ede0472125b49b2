"""Opens what `Model.save` and `Search.save` wrote."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from workbench import storage
from workbench.data.columns import listed
from workbench.model.model import Model
from workbench.search.loop import Search
from workbench.search.objectives import Objective, Wanted, resolve
from workbench.search.population import Aims, Population


def load(path: storage.FilePath, objectives: Iterable[Wanted] = ()) -> Any:
    """The `Model` or the `Search` in the file at `path`.

    A file holds no code. A search with objectives of your own shows its scores without them, and
    goes on if `objectives` holds their functions, by which its models are then scored again.
    """
    supplied = {each.name: each for each in resolve(objectives)}
    with storage.reading(path) as saved:
        kinds: dict[str, type[Model | Search]] = {"model": Model, "search": Search}
        loaded = kinds[saved["kind"]].from_dict(saved)
    if supplied:
        if not isinstance(loaded, Search):
            raise ValueError(f"{path} holds a model, and only a search takes objectives=.")
        _supply(loaded, supplied)
    return loaded


def _supply(search: Search, supplied: Mapping[str, Objective]) -> None:
    """Put the functions in their places throughout the search's past, so that it also replays."""
    state = search.state
    lacking = {
        each.name: each
        for change in state.log
        for each in change.aims.objectives
        if each.recipe and each.recipe[0] == "unsupplied"
    }
    if unknown := supplied.keys() - lacking.keys():
        raise ValueError(
            f"The search has no objective of your own called {listed(sorted(unknown))}; it has "
            f"{listed(lacking) or 'none'}. To add one, use set_objectives after loading."
        )

    def working(saved: Objective) -> Objective:
        if (new := supplied.get(saved.name)) is None:
            return saved
        described = (new.label, new.unit) != (new.name, "")
        return new if described else replace(saved, measure=new.measure, version=new.version)

    def filled(aims: Aims) -> Aims:
        ranked, monitored = (tuple(map(working, each)) for each in (aims.ranked, aims.monitored))
        return Aims(ranked, monitored, aims.goals)

    def rescored(models: Population) -> Population:
        aims, scores = filled(models.aims), models.scores.copy()
        columns = [i for i, name in enumerate(aims.names) if name in supplied]
        for row, each in zip(scores, models.candidates, strict=True):
            trial = each.trial(search.problem)
            with np.errstate(all="ignore"):
                row[columns] = [aims.objectives[i].score(trial) for i in columns]
        return Population(models.candidates, scores, aims)

    search.state = replace(
        state,
        population=rescored(state.population),
        archive=rescored(state.archive),
        log=tuple(replace(each, aims=filled(each.aims)) for each in state.log),
        timeline=tuple(replace(each, aims=filled(each.aims)) for each in state.timeline),
    )
