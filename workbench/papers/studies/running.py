"""Runs a study through joblib, and keeps each finished run in a file of its own."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import joblib
import pandas as pd
from platformdirs import user_state_path
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from workbench import storage
from workbench.checks import whole_number
from workbench.papers import cases
from workbench.papers.cases import Case
from workbench.papers.studies.contenders import Contender, Linear, Outcome
from workbench.papers.studies.results import Study
from workbench.papers.studies.scoring import Judge, Split
from workbench.search.progress import tell

_DISTRIBUTION = "mogp-workbench"


def run(
    case: str | Case | Split,
    contenders: Mapping[str, Contender],
    runs: int = 20,
    *,
    seed: int = 0,
    max_lag: int | None = None,
    workers: int | None = None,
    folder: storage.FilePath | None = None,
    show_progress: bool = True,
) -> Study:
    """Run each contender `runs` times. After an interrupt, the same call goes on where it stopped.

    Args:
        case: A case study or its name, or a `Split` of your own data.
        contenders: The methods, by the names that tables and figures show.
        runs: How many seeds each method gets.
        seed: The first of them.
        max_lag: The largest lag of a search, and the warm-up after which every method is scored.
        workers: Processes, each with one thread. By default, one for each core. Inside
            `joblib.parallel_config(backend="dask")`, the runs go to that cluster instead.
        folder: Where to keep finished runs, for this and any other study that needs them. By
            default they wait in the user's state folder until the study is complete.
        show_progress: Whether to show a progress bar.
    """
    case = cases.load(case) if isinstance(case, str) else case
    if not isinstance(case, Case | Split):
        raise ValueError("case is a case study, or Split(name, train, validation, test).")
    named = contenders.values() if isinstance(contenders, Mapping) else ()
    if not named or not all(isinstance(each, Contender) for each in named):
        raise ValueError("contenders is a dict such as {'MBF-GP': Evolved('mbf-gp', 50)}.")
    first, max_lag = whole_number("seed", seed, 0), Judge(case, max_lag).max_lag
    jobs = -1 if workers is None else whole_number("workers", workers, 1)
    place = _folder(user_state_path(_DISTRIBUTION) / "studies" if folder is None else folder)
    parts = [data.to_dict() for data in (case.train, case.validation, case.test)]
    setting = _digest(version(_DISTRIBUTION), parts, max_lag)
    files = {
        (name, seed): place / f"{_digest(setting, type(each).__name__, each.settings(), seed)}.json"
        for name, each in contenders.items()
        for seed in range(first, first + whole_number("runs", runs, 1))
        if seed == first or not isinstance(each, Linear)
    }

    done = {key: _read(path) for key, path in files.items() if path.exists()}
    waiting = (
        joblib.delayed(_one_run)(case, max_lag, contenders[name], name, seed)
        for name, seed in files
        if (name, seed) not in done
    )
    bar = tqdm(
        desc=case.name,
        total=len(files),
        initial=len(done),
        unit="run",
        leave=False,
        disable=not show_progress,
    )
    with bar, joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1) as parallel:
        for key, outcome in parallel(waiting):
            try:
                _write(files[key], outcome)
            except OSError as error:
                tell(f"A run could not be kept for later, and the study goes on: {error}")
            done[key] = outcome
            bar.update()
    for path in files.values() if folder is None else ():
        with suppress(OSError):
            path.unlink()
    tables = (
        _table(case.name, {key: done[key] for key in files}, each) for each in Outcome._fields
    )
    return Study(case, max_lag, *tables)


def _one_run(
    case: Case | Split, max_lag: int, contender: Contender, name: str, seed: int
) -> tuple[tuple[str, int], Outcome]:
    with threadpool_limits(1):
        return (name, seed), contender.run(Judge(case, max_lag), seed)


def _folder(folder: storage.FilePath) -> Path:
    place = Path(folder).expanduser()
    try:
        place.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"Cannot keep the runs in {place}: {error.strerror}.") from None
    return place


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()[:24]


def _write(path: Path, outcome: Outcome) -> None:
    tables = {
        name: [
            {key: cell if key == "equation" else storage.number(cell) for key, cell in row.items()}
            for row in rows
        ]
        for name, rows in outcome._asdict().items()
    }
    storage.write(path, "run of a study", tables)


def _read(path: Path) -> Outcome:
    with storage.reading(path) as saved:
        return Outcome(*(saved[name] for name in Outcome._fields))


def _table(case: str, outcomes: Mapping[tuple[str, int], Outcome], kind: str) -> pd.DataFrame:
    rows = [
        {"case": case, "method": method, "seed": seed}
        | {key: cell if key == "equation" else float(cell) for key, cell in row.items()}
        for (method, seed), outcome in outcomes.items()
        for row in getattr(outcome, kind)
    ]
    table = pd.DataFrame(rows, columns=None if rows else ["case", "method", "seed"])
    return table[sorted(table, key=lambda column: column == "equation")]
