"""C99, with a state struct and a step function. It allocates nothing."""

from workbench.export.language import Language
from workbench.export.step import Step
from workbench.export.target import Target
from workbench.model.expression.nodes import Signal
from workbench.model.expression.printing import OPERATORS

_TEMPLATE = """\
{% set model, output, dynamic = step.name, step.output.name, equation.dynamic %}
{% set arguments = model ~ "_state *s, const " ~ model ~ "_inputs *in" %}
/*
{% for line in heading %}
{{ (" * " + line).rstrip() }}
{% endfor %}
 *
 * Link with -lm. Do not compile with -ffast-math, which removes the tests for NaN.
 * To use this file as its own header, define DECLARATIONS_ONLY before including it.
 */
#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    {% for each in step.inputs %}
    double {{ each.name }};
    {% else %}
    char unused; /* the model has no inputs */
    {% endfor %}
} {{ model }}_inputs;

typedef struct {
    double {{ output }}; /* the latest output */
    bool fault; /* the latest sample could not be computed, so all else is as it was before it */
    bool started;
    {% for each in step.buffers %}
    double {{ each.past }}[{{ each.lag + 1 }}]; /* [n] is the value n samples ago */
    {% endfor %}
    {% for z in step.filters %}
    double {{ z.name }}[2]; /* a filter's last two outputs */
    {% endfor %}
    {% if step.decay %}
    double offset, seen; /* the mean, fading, of the errors on this many tracked samples */
    {% endif %}
} {{ model }}_state;

/* Each of these takes one sample, and returns the output. If an input or the result is not
 * finite, it raises s->fault, holds the state and returns the last good output. */

{% if dynamic %}
/* The first sample. The output is `measured`, so that there is no bump.
{% if fed %}
 * The model stays at fault until it has had a finite one, here or from _track. */
{% else %}
 * Pass NAN if there is none. */
{% endif %}
double {{ model }}_init({{ arguments }}, double measured);

/* A sample of the warm-up: the output follows `measured`, unless that is NAN. */
double {{ model }}_track({{ arguments }}, double measured);

/* A sample of free run. */
{% else %}
/* The first sample. */
double {{ model }}_init({{ arguments }});

/* Any later one. */
{% endif %}
double {{ model }}_step({{ arguments }});

#ifndef DECLARATIONS_ONLY

double {{ model }}_init({{ arguments }}{{ ", double measured" * dynamic }})
{
    memset(s, 0, sizeof *s);
    return {{ model }}_{{ "track(s, in, measured)" if dynamic else "step(s, in)" }};
}

double {{ model }}_step({{ arguments }})
{
{% if dynamic %}
    return {{ model }}_track(s, in, NAN);
}

double {{ model }}_track({{ arguments }}, double measured)
{
    const bool known = isfinite(measured);
    if (known && !s->started) s->{{ output }} = measured;
{% endif %}
    s->fault = true;
    {% for each in step.inputs %}
    if (!isfinite(in->{{ each.name }})) return s->{{ output }};
    {% else %}
    (void)in;
    {% endfor %}
    {% if step.buffers %}
    if (!s->started) {
        {% if fed %}
        if (!known) return s->{{ output }};
        {% endif %}
        {% for each in step.buffers %}
        {% set first = "measured" if each == step.output else "in->" ~ each.name %}
        for (int n = 0; n <= {{ each.lag }}; n++) s->{{ each.past }}[n] = {{ first }};
        {% endfor %}
    }
    {% endif %}

    {% for z, source in filters %}
    {% set x = "x" ~ loop.index %}
    {% for name, text in source.temporaries %}
    const double {{ name }} = {{ text }};
    {% endfor %}
    const double {{ x }} = {{ source.terms[0] }};
    if (!s->started) s->{{ z.name }}[0] = s->{{ z.name }}[1] = {{ x }};
    const double {{ z.name }} = {{ z.a1 }}*s->{{ z.name }}[0]
        + ({{ z.gain }}*{{ x }} + {{ z.a2 }}*s->{{ z.name }}[1]);
    if (!isfinite({{ z.name }})) return s->{{ output }};

    {% endfor %}
    {% for name, text in formula.temporaries %}
    const double {{ name }} = {{ text }};
    {% endfor %}
    double value = {{ formula.terms | join("\\n        ") }};
    {% if step.decay %}
    value += s->offset;
    if (!isfinite(value)) return s->{{ output }};
    if (known) {
        s->seen += 1.0;
        s->offset += (measured - value)/s->seen;
        value = measured;
    }
    s->offset *= {{ step.decay }};
    {% else %}
    {% if dynamic %}
    if (known) value = measured;
    {% endif %}
    if (!isfinite(value)) return s->{{ output }};
    {% endif %}

    {% for z in step.filters %}
    s->{{ z.name }}[1] = s->{{ z.name }}[0];
    s->{{ z.name }}[0] = {{ z.name }};
    {% endfor %}
    {% for each in step.buffers %}
    s->{{ each.past }}[0] = {{ "value" if each == step.output else "in->" ~ each.name }};
    memmove(s->{{ each.past }} + 1, s->{{ each.past }}, {{ each.lag }}*sizeof(double));
    {% endfor %}
    s->started = true;
    s->fault = false;
    return s->{{ output }} = value;
}

#endif
"""


def _signal(step: Step, leaf: Signal) -> str:
    if leaf.lag:
        return f"s->{step.variables[leaf.name].past}[{leaf.lag}]"
    return f"in->{leaf.name}" if leaf.name in step.variables else leaf.name


_C = Language(
    _TEMPLATE,
    number=lambda value: repr(float(value)),
    signal=_signal,
    operators=OPERATORS,
    functions={
        "abs": "fabs({})",
        # fmin and fmax would hide a NaN.
        "min": "({0} <= {1} || isnan({0}) ? {0} : {1})",
        "max": "({0} >= {1} || isnan({0}) ? {0} : {1})",
    },
)


TARGET = Target("C99", ".c", _C.render)
