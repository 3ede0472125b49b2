"""Numbers as people write them: either decimal mark, grouped digits, words for missing."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench.arrays import Floats
from workbench.data.stamps import STAMP

STATUS = re.compile(
    r"(?i)#.*[!?]|#?n/?a|nan|nat|null|none|bad.*|error|[-?*]+|no data|i/o timeout|[-+]?inf(inity)?"
)
_ON = "1 true on open opened run running start started yes active enabled auto high ein"
_OFF = "0 false off close closed shut stop stopped no inactive disabled man manual low aus"
_STATES = dict.fromkeys(_ON.split(), 1.0) | dict.fromkeys(_OFF.split(), 0.0)
_OTHER = {".": ",", ",": "."}
_NUMERAL = {
    mark: re.compile(
        rf"(?i)[-+]?(?:(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[ed][-+]?[0-9]+)?"
        rf"|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+(?:[{mark}][0-9]*)?)"
    )
    for mark, other in _OTHER.items()
}
_WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "infinity": np.inf}
_WORDS |= {"-inf": -np.inf, "-infinity": -np.inf}
_PLAIN = {mark: str.maketrans(f"{mark}dD", ".ee", f"{other} '’") for mark, other in _OTHER.items()}
_STAMP = re.compile(STAMP)


@lru_cache(maxsize=2**14)
def readings(cell: str) -> dict[str, float]:
    """Give what a cell is worth under each decimal mark that it can be read with."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").strip(" \t\0%")
    if cell.lower() in _WORDS:
        return dict.fromkeys(_OTHER, _WORDS[cell.lower()])
    if cell.endswith("-") or (cell.startswith("(") and cell.endswith(")")):
        cell = "-" + cell.strip("()").removesuffix("-")
    return {
        mark: float(cell.translate(_PLAIN[mark]))
        for mark, numeral in _NUMERAL.items()
        if numeral.fullmatch(cell)
    }


def is_value(cell: str) -> bool:
    """Tell whether a cell holds a number, a date or a time."""
    return bool(readings(cell) or _STAMP.fullmatch(cell))


def decimal_marks(
    samples: dict[str, list[str]], given: str | None, *, either: bool, others: Sequence[str] = ()
) -> dict[str, str]:
    """Settle each column's decimal mark, which decides what 1,234 and 1.234 are worth.

    A column's other cells decide, or else the other columns and the cells in `others`. Failing
    that, a point is decimal; so is a comma if `either`, as between semicolons.
    """
    if given:
        return dict.fromkeys(samples, given)
    shown = {name: _shown_mark(cells) for name, cells in samples.items()}
    common = {*shown.values(), _shown_mark(others)} - {None}
    usual = common.pop() if len(common) == 1 else None
    return {
        name: shown[name] or _presumed_mark(name, cells, usual, either)
        for name, cells in samples.items()
    }


def plain_columns(
    rows: list[list[str]], given: str | None, *, either: bool
) -> tuple[str, dict[int, list[str]]]:
    """Give the decimal mark of some rows, and the cells of each column of numbers that has it."""
    columns = ([cell for cell in cells if cell] for cells in zip_longest(*rows))
    numeric = {
        str(place): cells for place, cells in enumerate(columns) if any(map(readings, cells))
    }
    with suppress(ValueError):  # Later rows may settle what these leave open.
        marks = decimal_marks(numeric, given, either=either)
        mark = mode(marks.values())
        return mark, {int(place): numeric[place] for place in marks if marks[place] == mark}
    return ".", {}


def to_numbers(text: pd.Series, mark: str | None) -> Floats:
    """Read a column, with NaN for words. With no decimal `mark`, local spellings are words too."""
    cells = pa.array(text)
    if mark == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        # A look at the first character sets most words aside, far quicker than a pattern.
        plain = pc.and_(pc.greater(cells, "+"), pc.less(cells, ":"))
        read = pc.if_else(plain, cells, None).cast(pa.float64())
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(cells, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        read = pc.if_else(plain, cells, None).cast(pa.float64())
    values: Floats = np.require(read.to_numpy(zero_copy_only=False), np.float64, "W")
    odd = np.isnan(values) & text.notna().to_numpy()
    codes, spellings = pd.factorize(text[odd])
    values[odd] = np.array([_worth(cell, mark) for cell in spellings.tolist()])[codes]
    return values


def states(text: pd.Series) -> Floats | None:
    """Read a column of two states, such as ON and OFF, as 1 and 0; None if it is something else."""
    for cells in (text.iloc[:100], text):  # The first few rule most columns out.
        words = {
            word: word.lower() for word in cells.dropna().unique() if not STATUS.fullmatch(word)
        }
        if not set(words.values()) <= {"", *_STATES}:
            return None
    worth = {word: _STATES[lower] for word, lower in words.items() if lower}
    spelt = {word.lower() for word in worth if word.isalpha()}
    if not spelt or len({_STATES[word] for word in spelt}) < len(spelt):
        return None  # OFF, LOW and HIGH are three states.
    return text.map(worth).to_numpy(np.float64, copy=True)


def _worth(cell: str, mark: str | None) -> float:
    if mark is None:
        return _WORDS.get(cell.lower(), np.nan)
    options = readings(cell)
    return options.get(mark, options.get(_OTHER[mark], np.nan))


def _shown_mark(cells: Sequence[str]) -> str | None:
    marks = [next(iter(options)) for cell in cells if len(options := readings(cell)) == 1]
    return max(".,", key=marks.count) if marks else None


def _presumed_mark(name: str, cells: list[str], usual: str | None, either: bool) -> str:
    unsure = [cell for cell in cells if len(set(readings(cell).values())) > 1]
    mark = "," if any("," in cell for cell in unsure) else "."
    if not unsure or usual == _OTHER[mark]:
        return usual or "."
    # Whoever writes 950 beside 1,200 is unlikely to be padding a fraction with zeros.
    grouped = any(cell.endswith("0") for cell in unsure) and any(
        re.fullmatch(r"[1-9]\d\d", cell) for cell in cells
    )
    if (grouped and (either or mark == ",")) or (mark == "," and not (usual or either)):
        raise ValueError(
            f"In column {name!r}, the {mark!r} of {unsure[0]!r} could mark decimals or "
            "thousands. Say which is the decimal mark with decimal=',' or decimal='.'."
        )
    return mark
