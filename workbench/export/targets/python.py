"""A Python module that needs only NumPy, and defines `simulate(table, warmup)` and `step`."""

from workbench.data.aligned import PERIOD_TOLERANCE
from workbench.data.clock import HOLE, UNEVEN_HOLE, UNIT_SECONDS, seconds_per_unit
from workbench.data.roles import TIME_NAME
from workbench.export.language import Language
from workbench.export.subject import Subject
from workbench.export.target import Target
from workbench.model.expression.nodes import DELAY

_TEMPLATE = '''\
{% set zeros = {"real": 0.0, "int": 0, "bool": False} %}
"""A model of a plant: call simulate(table), or step(state, inputs). Needs only NumPy."""

{{ heading("# ") }}

from math import isfinite

{% if model.seeks_clock %}
import re

{% endif %}
import numpy as np

INPUTS = {{ model.inputs | list | literal }}
OUTPUTS = {{ model.outputs | list | literal }}
{% if not several %}
OUTPUT = OUTPUTS[0]
{% endif %}
{% if dynamic %}
TIME = {{ time | literal }}
TIME_UNIT = {{ time_unit }}  # seconds, if that column holds numbers
PERIOD = {{ period }}  # seconds
{% endif %}
WARMUP = {{ model.warmup }}  # rows


class State:
    """What `step` carries on. If `fault` is set, the latest sample failed and changed nothing."""

    def __init__(self):
        {% for field, kind, shape, comment in fields %}
        {% set zero = "np.zeros(%s)" % shape if shape else zeros[kind] %}
        self.{{ field }} = {{ zero }}{{ "  # " ~ comment if comment }}
        {% endfor %}


def simulate(table, warmup=None):
    """The output on each row of a DataFrame or a dict of arrays; NaN where an input is missing.

    {% if several %}
    It has a column for each of OUTPUTS.
    {% endif %}
    {% if dynamic %}
    A missing input or a hole in the clock starts a new segment. The outputs measured in the first
    `warmup` rows of each segment set its start and come back as measured; no later one is read.
    With none, it starts from a steady state. A run that diverges raises a ValueError.
    {% else %}
    The model is of steady states, so `warmup` has no effect. Inputs for which it is undefined
    raise a ValueError.
    {% endif %}
    """
    columns = {str(label): table[label] for label in table}
    rows = len(next(iter(columns.values()), ()))
    inputs = np.array([_input(columns, name, rows) for name in INPUTS]).reshape(len(INPUTS), rows).T
    warmup = WARMUP if warmup is None else warmup
    if not isinstance(warmup, (int, np.integer)) or warmup < 0:
        raise ValueError(f"warmup must be a whole number from 0, not {warmup!r}.")
    result, usable = np.full((rows, len(OUTPUTS)), np.nan), ~np.isnan(inputs).any(axis=1)
    measured = np.transpose([_numbers(_find(columns, name, result[:, 0])) for name in OUTPUTS])
    seconds = np.ones(rows)
    {% if dynamic %}
    seconds[1:] = _steps(table, columns, rows)
    {% endif %}
    kept, breaks = np.flatnonzero(usable), np.isnan(seconds) | ~np.append(False, usable)[:-1]
    seconds[breaks] = np.median(seconds[~breaks]) if not breaks.all() else 1.0
    for part in filter(len, np.split(kept, np.flatnonzero(breaks[kept]))):
        segment = inputs[part], seconds[part], measured[part[:{{ "warmup" if dynamic else 0 }}]]
        with np.errstate(all="ignore"):
            result[part], state = _run(*segment)
            if state.lost:
                raise ValueError(
                    f"The model has no steady state for the inputs of row {part[0]}. Give it a "
                    f"measured {OUTPUTS[0]!r} to start from, within a warm-up of at least one row."
                )
            limits = {{ "_limits(*segment, result[part], state)" if fed else "np.inf" }}
        if (wrong := ~(np.abs(result[part]) < limits)).any():
            row, value = part[wrong.any(axis=1).argmax()], result[part][wrong][0]
            raise ValueError(f"The model diverges at row {row}, where it gives {value:.3g}.")
    return result{{ "[:, 0]" if not several }}


def step(state, inputs, measured=None{{ ", seconds=PERIOD" * elastic }}):
    """Take one sample, and return the output{{ "s" * several }}. Begin with `state = State()`.

    {% if dynamic %}
    `inputs` maps the names of INPUTS to numbers. `measured` corrects the state, and comes back as
    the output; None or NaN is missing. Give it in the order of OUTPUTS, or by their names.
    {% if elastic %}
    `seconds` is the time since the sample before.
    {% endif %}
    {% else %}
    `inputs` maps the names of INPUTS to numbers, and `measured` has no effect.
    {% endif %}
    """
    if missing := [name for name in INPUTS if name not in inputs]:
        raise ValueError(f"The inputs have no {missing[0]!r}.")
    if measured is None or hasattr(measured, "keys"):
        measured = [None if measured is None else measured.get(name) for name in OUTPUTS]
    if np.size(measured) != len(OUTPUTS):
        raise ValueError(f"measured must have a value for each of {OUTPUTS}.")
    {% if elastic %}
    if not 0 < seconds < np.inf:
        raise ValueError(f"seconds must be positive, not {seconds!r}.")
    {% endif %}
    state.initial = np.ravel(_numbers(measured))
    with np.errstate(all="ignore"):
        row = _numbers([inputs[name] for name in INPUTS])
        outputs = _take(state, row, {{ "seconds" if elastic else "None" }}, state.initial)
    return {{ "np.array(outputs)" if several else "float(outputs[0])" }}
{% for procedure, lines in procedures.items() %}


def _{{ procedure }}(s):
    """{{ lines[0][2:] }}"""
    {{ lines[1:] | join("\\n    ") }}
{% endfor %}


def _take(s, inputs, seconds, measured):
    {% if elastic %}
    parts = int(np.ceil(seconds / PERIOD / {{ "%r" % (1 + tolerance) }}))
    s.elapsed, s.complete, s.seen[:] = seconds / parts, 0.0, np.nan
    for _ in range(parts - 1 if s.started and np.isfinite(inputs).all() else 0):
        {% for each in inputs if each.depth %}
        s.in_{{ each.stem }} = s.past_{{ each.stem }}[1]
        {% endfor %}
        _sample(s)  # a long step is taken in parts, with the inputs held
    s.complete = 1.0
    {% endif %}
    [{% for each in inputs %}s.in_{{ each.stem }}{{ ", " if not loop.last }}{% endfor %}] = inputs
    {% if dynamic %}
    s.seen[:] = measured
    {% endif %}
    _sample(s)
    return [s.out_{{ outputs | join(", s.out_", "stem") }}]


def _run(inputs, seconds, warm, start=None):
    """One segment's outputs up to any fault, and its last state. It may share another's `start`."""
    s, result = State(), np.full((len(inputs), len(OUTPUTS)), np.nan)
    s.initial = np.array([next(filter(isfinite, column), np.nan) for column in warm.T])
    {% if fed %}
    if start:
        s.level, s.placed, s.rests = start.level, True, True
    {% endif %}
    for k, row in enumerate(inputs):
        s.free = k >= len(warm)
        outputs = _take(s, row, seconds[k], np.nan if s.free else warm[k])
        if s.fault:
            break
        result[k] = outputs
    return result, s
{% if fed %}


def _limits(inputs, seconds, warm, result, start):
    """The magnitudes past which a run has blown up, rather than integrated or levelled off."""
    peaks, rows, few = np.abs(result).max(axis=0), len(result), {{ fed + 1 }}
    seen = np.abs([{{ levels }}, result[0], *warm])
    limits = {{ divergence.LEVELS }} * seen.max(axis=0, where=np.isfinite(seen), initial=0.0)
    if (peaks <= limits).all():
        return np.inf
    spaced = np.linspace(0, rows - 1, 256).astype(int)
    for row in {*spaced, *inputs.argmin(axis=0), *inputs.argmax(axis=0)}:
        held = _run(inputs[[row] * few], seconds[[row] * few], warm[:0], start)[0]
        pushes = ({{ divergence.PUSHES }} + 2 * rows) * np.abs(held - np.nan_to_num(start.initial))
        limits = np.fmax.reduce([limits, *pushes])
    if (peaks < {{ divergence.HOPELESS }} * limits).all() and (peaks > limits).any():
        again = np.tile(np.arange(rows), {{ divergence.REPEATS }})
        longer = _run(inputs[again], seconds[again], warm)[0]
        if not (np.abs(longer) > {{ divergence.GROWTH }} * peaks).any():
            return np.inf
    return np.nextafter(limits, np.inf)
{% endif %}
{% if dynamic %}


def _steps(table, columns, rows):
    """The seconds from each row to the next, or NaN where the clock has a hole."""
    index = getattr(table, "index", np.arange(rows))
    if getattr(index, "nlevels", 1) > 1:
        raise ValueError("The index has several levels. Simulate one experiment at a time.")
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    stamps = [c for c in columns.values() if hasattr(c, "dtype") and c.dtype.kind in "mM"]
    unit = TIME_UNIT
    if TIME in columns:
        clock = columns[TIME]
    elif index.dtype.kind in "mM" or (TIME and getattr(index, "name", None) == TIME):
        clock = index
    elif len(stamps) == 1:
        clock = stamps[0]
    {% if model.seeks_clock %}
    elif names := [name for name in columns if _is_clock(name, columns[name])]:
        clock, name = columns[names[0]], names[0].lower().replace("\\xb5", "u")
        word = re.findall("[a-z\\u03bc]+", name)[-1]
        unit = {{ time_units | literal }}.get(word, 1.0)
    {% endif %}
    else:  # Row numbers that skip now and then show where rows were filtered out.
        skips = np.diff(index) != 1 if index.dtype.kind == "i" else np.zeros(rows, bool)[1:]
        return np.where(skips & (2 * skips.sum() < len(skips)), np.nan, PERIOD or 1.0)
    kind = (clock if hasattr(clock, "dtype") else np.asarray(clock)).dtype.kind
    if kind in "mM":
        steps = np.diff(np.asarray(clock, f"{kind}8[ns]")) / np.timedelta64(1, "s")
    elif kind in "fiu":
        steps = np.diff(np.asarray(clock, float)) * unit
    else:
        raise ValueError(f"Convert the time column {TIME!r} to dates or numbers.")
    if not len(steps):
        return steps
    typical = np.sort(steps)[(len(steps) - 1) // 2]
    if (early := ~(steps > {{ "max(typical / 4, 0)" if model.sampled else 0 }})).any():
        raise ValueError(f"Row {early.argmax() + 1} has a missing, repeated or earlier time.")
    {% if model.sampled %}
    unbroken = steps <= {{ hole }} * typical
    period = steps[unbroken].mean()
    {% else %}
    unbroken = steps <= {{ uneven_hole }} * np.quantile(steps, 0.9, method="lower")
    {% endif %}
    {% if not elastic %}
    {% if not model.sampled %}
    period = max(steps[unbroken], key=lambda seconds: abs(seconds - PERIOD))
    {% endif %}
    if PERIOD and abs(period / PERIOD - 1) > {{ tolerance }}:
        raise ValueError(f"The model steps every {PERIOD:g} s, but the data every {period:g} s.")
    {% endif %}
    return np.where(unbroken, steps, np.nan)
{% endif %}
{% if model.seeks_clock %}


def _is_clock(name, cells):
    """Whether a column that is no signal has a name such as 'Time (min)' or 't', and rises."""
    if not re.fullmatch({{ time_name | literal }}, name.strip()) or name in INPUTS + OUTPUTS:
        return False
    steps = np.diff(_numbers(cells))
    return len(steps) > 1 and steps.any() and np.mean(steps >= 0) > 0.95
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

_SYNTAX = {
    **{"field": "s.{}", "comma": ", ", "comment": "# {}", "declare": "{1}", "call": "_{1}(s)"},
    **{"assign": "{} = {}", "choice": "{0} = {2} if {1} else {3}", "return": "return"},
    **{"True": "True", "False": "False", "And": " and ", "Or": " or ", "Not": "not {}"},
    **{"if": "if {}:", "elif": "elif {}:", "else": "else:", "short if": "if {}:\n    {}"},
    **{"while": "while {}:", "for": "for {} in range({}, {}):", "across": "{} = np.arange({}, {})"},
    **dict.fromkeys(["end if", "end while", "end for"], ""),
}
_FUNCTIONS = {"pow": "np.power({}, {})", "min": "np.minimum({}, {})", "max": "np.maximum({}, {})"}
_PYTHON = Language(_TEMPLATE, _SYNTAX, _FUNCTIONS, library="np.{}".format, batch=True)


def write(subject: Subject) -> str:
    """The module's source. Where nothing is counted in samples or delayed, any step will do."""
    model, delays = subject.equation, DELAY in subject.equation.operations
    time = model.origin.time if model.origin else None
    return _PYTHON.render(
        subject,
        model.integrates and not (model.sampled or delays),
        time=time,
        time_unit=seconds_per_unit(time or "", subject.units),
        time_name=TIME_NAME,
        time_units=UNIT_SECONDS,
        period=float(model.period or 1) if model.period or model.integrates or delays else None,
        hole=HOLE,
        uneven_hole=UNEVEN_HOLE,
        tolerance=PERIOD_TOLERANCE,
    )


TARGET = Target("Python", ".py", write)
