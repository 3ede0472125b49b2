"""A Python module that needs only NumPy, and defines `simulate(table, warmup)`."""

from workbench.data.aligned import PERIOD_TOLERANCE
from workbench.data.clock import HOLE, seconds_per_unit
from workbench.export.language import Language
from workbench.export.subject import Subject
from workbench.export.target import Target
from workbench.model.expression.printing import OPERATORS

_TEMPLATE = '''\
"""A model of a plant: call simulate(table). Needs only NumPy."""

{% for line in heading %}
{{ ("# " + line).rstrip() }}
{% endfor %}

import numpy as np

INPUTS = {{ step.inputs | map(attribute="column") | list | literal }}
OUTPUT = {{ step.output.column | literal }}
{% if equation.dynamic %}
TIME = {{ time | literal }}
TIME_UNIT = {{ time_unit }}  # seconds, if that column holds numbers
PERIOD = {{ period }}  # seconds
LAG = {{ lag }}  # every signal starts with this many samples of history
DECAY = {{ step.decay | number }}  # of the offset that the warm-up leaves on the output
{% endif %}


def _equation({{ (["k", step.output.name] + signals) | join(", ") }}):
    {% for name, text in formula.temporaries %}
    {{ name }} = {{ text }}
    {% endfor %}
    return (
        {{ formula.terms | join("\\n        ") }}
    )


def simulate(table, warmup=None):
    """The output on each row of a DataFrame or a dict of arrays; NaN where an input is missing.

    {% if equation.dynamic %}
    A missing input or a hole in the clock starts a new segment. The first `warmup` measured
    outputs of each segment set its start and come back as measured; no later one is read. With
    none, it starts from a steady state. A run that diverges raises a ValueError.
    {% else %}
    The model is of steady states, so `warmup` has no effect. Inputs for which it is undefined
    raise a ValueError.
    {% endif %}
    """
    columns = {str(label): table[label] for label in table}
    rows = len(next(iter(columns.values()), ()))
    inputs = np.array([_input(columns, name, rows) for name in INPUTS]).reshape(len(INPUTS), rows)
    usable = ~np.isnan(inputs).any(axis=0)
    result, limit = np.full(rows, np.nan), np.full(rows, np.finfo(float).max)
    {% if equation.dynamic %}
    warmup = max(LAG, 1) if warmup is None else warmup
    if not isinstance(warmup, (int, np.integer)) or warmup < 0:
        raise ValueError(f"warmup must be a whole number from 0, not {warmup!r}.")
    measured = _numbers(_find(columns, OUTPUT, result))
    follows = np.append(False, usable[:-1] & _unbroken(table, columns, rows))
    kept = np.flatnonzero(usable)
    with np.errstate(all="ignore"):
        for part in filter(len, np.split(kept, np.flatnonzero(~follows[kept]))):
            warm, signals = measured[part[:warmup]], _signals(inputs[:, part])
            {% if fed %}
            known = warm[np.isfinite(warm)]
            start = known[0] if len(known) else _steady_state(signals, part[0])
            result[part] = _run(signals, len(part), start, warm)
            limit[part] = _limit(inputs[:, part], start, warm, np.abs(result[part]).max())
            {% else %}
            result[part] = _run(signals, len(part), 0.0, warm)
            {% endif %}
    {% else %}
    with np.errstate(all="ignore"):
        result[usable] = _equation(usable, None, *inputs)
    {% endif %}
    if (wrong := usable & ~(np.abs(result) <= limit)).any():
        row = wrong.argmax()
        raise ValueError(f"The model diverges at row {row}, where it gives {result[row]:.3g}.")
    return result
{% if equation.dynamic %}


def _run(signals, rows, start, warm):
    """One segment's outputs, from the output `start` and the measurements of the warm-up."""
    output = np.full(LAG + rows, start)
    {% if not fed %}
    output[LAG:] = _equation(LAG + np.arange(rows), output, *signals)
    {% endif %}
    offset, seen = 0.0, 0
    for i in range(rows):
        value = {{ "_equation(LAG + i, output, *signals)" if fed else "output[LAG + i]" }} + offset
        if i < len(warm) and np.isfinite(warm[i]):
            seen += 1
            offset += (warm[i] - value) / seen if DECAY else 0.0
            value = warm[i]
        output[LAG + i] = value
        offset *= DECAY
    return output[LAG:]


def _signals(inputs):
    """One segment's inputs and filters. The history before its first row repeats that row."""
    {% if filters %}
    k = LAG + np.arange(inputs.shape[1])
    {% endif %}
    [{{ inputs | join(", ") }}] = (np.pad(each, (LAG, 0), "edge") for each in inputs)
    {% for z, source in filters %}
    {% for name, text in source.temporaries %}
    {{ name }} = {{ text }}
    {% endfor %}
    x = {{ source.terms[0] }}
    {{ z.name }} = _filter(np.broadcast_to(x, len(k)), {{ z.gain }}, {{ z.a1 }}, {{ z.a2 }})
    {% endfor %}
    return [{{ signals | join(", ") }}]
{% if filters %}


def _filter(x, gain, a1, a2):
    """z[k] = gain x[k] + a1 z[k-1] + a2 z[k-2], starting at rest."""
    z = [float(x[0])] * (LAG + 2)
    for value in x.tolist():
        z.append(a1 * z[-1] + (gain * value + a2 * z[-2]))
    return np.array(z[2:])
{% endif %}
{% if fed %}


def _limit(inputs, start, warm, peak):
    """The magnitude past which a run has blown up, rather than integrated or levelled off."""
    rows = inputs.shape[1]
    first_steps = _equation(LAG + np.arange(rows), np.full(LAG + rows, start), *_signals(inputs))
    pushes = np.abs(first_steps - start)
    level = np.abs([{{ level }}, start, *warm[np.isfinite(warm)]]).max()
    limit = max(100 * level, (1000 + 2 * rows) * pushes[np.isfinite(pushes)].max(initial=0.0))
    if limit < peak < 1e12 * limit:
        longer = _run(_signals(np.tile(inputs, 5)), 5 * rows, start, warm)
        return limit if (np.abs(longer) > 1e4 * peak).any() else peak
    return limit


def _steady_state(signals, row):
    """A level at which the first inputs hold the output, by Newton's method."""

    def surplus(level):
        return _equation(LAG, np.full(LAG, level), *signals) - level

    for level in (
        {% for some in guesses | batch(8) %}
        {{ some | map("number") | join(", ") }},
        {% endfor %}
    ):
        for _ in range({{ newton_steps }}):
            here = surplus(level)
            nudge = 1e-6 * (abs(level) + abs(here)) + 1e-12
            slope = (surplus(level + nudge) - here) / nudge
            step = here / slope
            level -= step
            if not abs(step) > 1e-14 * abs(level):
                break
        if abs(step) <= 1e-9 * abs(level) + 1e-15 and slope < -1e-8:
            return level
    raise ValueError(
        f"The model has no steady state for the inputs of row {row}. Give it a measured "
        f"{OUTPUT!r} to start from, within a warm-up of at least one row."
    )
{% endif %}


def _unbroken(table, columns, rows):
    """Whether each row after the first comes one sample after the row before it."""
    index = getattr(table, "index", np.arange(rows))
    if getattr(index, "nlevels", 1) > 1:
        raise ValueError("The index has several levels. Simulate one experiment at a time.")
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    stamps = [c for c in columns.values() if hasattr(c, "dtype") and c.dtype.kind in "mM"]
    if TIME in columns:
        clock = columns[TIME]
    elif index.dtype.kind in "mM" or (TIME and getattr(index, "name", None) == TIME):
        clock = index
    elif len(stamps) == 1:
        clock = stamps[0]
    else:  # Row numbers that skip now and then show where rows were filtered out.
        skips = np.diff(index) != 1 if index.dtype.kind == "i" else np.zeros(rows, bool)[1:]
        return ~skips | (2 * skips.sum() >= len(skips))
    kind = (clock if hasattr(clock, "dtype") else np.asarray(clock)).dtype.kind
    if kind in "mM":
        steps = np.diff(np.asarray(clock, f"{kind}8[ns]")) / np.timedelta64(1, "s")
    elif kind in "fiu":
        steps = np.diff(np.asarray(clock, float)) * TIME_UNIT
    else:
        raise ValueError(f"Convert the time column {TIME!r} to dates or numbers.")
    if not len(steps):
        return np.ones(0, bool)
    typical = np.sort(steps)[(len(steps) - 1) // 2]
    if (early := ~(steps > max(typical / 4, 0))).any():
        raise ValueError(f"Row {early.argmax() + 1} has a missing, repeated or earlier time.")
    unbroken = steps <= {{ hole }} * typical
    period = steps[unbroken].mean()
    if PERIOD and abs(period / PERIOD - 1) > {{ tolerance }}:
        raise ValueError(f"The model steps every {PERIOD:g} s, but the data every {period:g} s.")
    return unbroken
{% endif %}


def _input(columns, name, rows):
    cells = _find(columns, name, None)
    if cells is None:
        raise ValueError(f"The table has no column {name!r}. It has: {list(columns)}.")
    values = _numbers(cells)
    if values.shape != (rows,):
        raise ValueError(f"Column {name!r} must have one value for each of the {rows} rows.")
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} is infinite at row {np.isinf(values).argmax()}.")
    if rows and np.isnan(values).all():
        raise ValueError(f"Column {name!r} holds no numbers.")
    return values


def _find(columns, name, default):
    alike = (columns[label] for label in columns if label.strip() == name.strip())
    return columns[name] if name in columns else next(alike, default)


def _numbers(cells):
    """Floats, with NaN for status text such as 'Bad'."""
    try:
        return np.asarray(cells, float)
    except (TypeError, ValueError):
        return np.array([_numbers(cell) for cell in cells]) if np.ndim(cells) else np.nan
'''

_PYTHON = Language(
    _TEMPLATE,
    number=lambda value: repr(float(value)),
    signal=lambda step, leaf: f"{leaf.name}[k-{leaf.lag}]" if leaf.lag else f"{leaf.name}[k]",
    operators={**OPERATORS, "square": "{}**2", "cube": "{}**3"},
    functions={"pow": "np.power({}, {})", "min": "np.minimum({}, {})", "max": "np.maximum({}, {})"},
    library="np.{}".format,
)


def write(subject: Subject) -> str:
    """The module's source."""
    period = subject.equation.period
    return _PYTHON.render(
        subject,
        time=subject.time,
        time_unit=seconds_per_unit(subject.time or "", subject.units),
        period=period and float(period),
        hole=HOLE,
        tolerance=PERIOD_TOLERANCE,
    )


TARGET = Target("Python", ".py", write)
