"""C99, with a state struct and a step function. It allocates nothing."""

from workbench.export.language import Language
from workbench.export.target import Target

_TEMPLATE = """\
{% set result = name ~ "_outputs" if several else "double" %}
{% set arguments = name ~ "_state *s, const " ~ name ~ "_inputs *in" %}
{% set measured = (", " ~ result ~ " measured") * dynamic %}
{% macro bundled(values) -%}
{{ "(%s){%s}" % (result, values | join(", ")) if several else values[0] }}
{%- endmacro %}
/*
{{ heading(" * ") }}
 *
 * Link with -lm. Do not compile with -ffast-math, which removes the tests for NaN.
 * To use this file as its own header, define DECLARATIONS_ONLY before including it.
 */
#ifndef {{ name }}_DECLARED
#define {{ name }}_DECLARED

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    {% for each in inputs %}
    double in_{{ each.stem }};
    {% else %}
    char unused; /* the model has no inputs */
    {% endfor %}
} {{ name }}_inputs;
{% if several %}

typedef struct {
    double out_{{ outputs | join(", out_", "stem") }};
} {{ result }};
{% endif %}

/* The outputs, any hidden states and the fault may be read. The rest is private. */
typedef struct {
    {% for field, kind, shape, comment in fields %}
    {% set size = "[%s]" % shape | join("][") if shape else "" %}
    {% set note = " /* %s */" % comment if comment else "" %}
    {{ kind | replace("real", "double") }} {{ field ~ size }};{{ note }}
    {% endfor %}
} {{ name }}_state;

/* Each of these takes one sample, and returns the output. If an input or a result is not
 * finite, it raises s->fault, holds the state and returns the last good output. */

/* The first sample.{{ " The output is `measured`, so that there is no bump. Pass NAN if there is
 * no measurement, and the model starts at rest." * dynamic }} */
{{ result }} {{ name }}_init({{ arguments }}{{ measured }});

{% if dynamic %}
/* A sample that corrects the state: the output follows `measured`, unless that is NAN. */
{{ result }} {{ name }}_track({{ arguments }}{{ measured }});

{% endif %}
/* {{ "A sample of free run" if dynamic else "Any later one" }}. */
{{ result }} {{ name }}_step({{ arguments }});

#endif
#if !defined DECLARATIONS_ONLY && !defined {{ name }}_DEFINED
#define {{ name }}_DEFINED
{% for procedure, lines in procedures.items() %}

{{ lines[0] }}
static void {{ name }}_{{ procedure }}({{ name }}_state *s)
{
    {{ lines[1:] | join("\\n    ") }}
}
{% endfor %}

{{ result }} {{ name }}_init({{ arguments }}{{ measured }})
{
    memset(s, 0, sizeof *s);
    return {{ name }}_{{ "track(s, in, measured)" if dynamic else "step(s, in)" }};
}

{{ result }} {{ name }}_step({{ arguments }})
{
{% if dynamic %}
    return {{ name }}_track(s, in, {{ bundled(["NAN"] * outputs | length) }});
}

{{ result }} {{ name }}_track({{ arguments }}{{ measured }})
{
    {% for each in outputs %}
    s->seen[{{ loop.index0 }}] = measured{{ (".out_" ~ each.stem) * several }};
    {% endfor %}
{% endif %}
    {% for each in inputs %}
    s->in_{{ each.stem }} = in->in_{{ each.stem }};
    {% else %}
    (void)in;
    {% endfor %}
    {{ name }}_sample(s);
    return {{ bundled(["s->out_" ~ outputs | join(", s->out_", "stem")]) }};
}

#endif
"""

_FUNCTIONS = {
    "abs": "fabs({})",
    # fmin and fmax would hide a NaN.
    "min": "({0} <= {1} || isnan({0}) ? {0} : {1})",
    "max": "({0} >= {1} || isnan({0}) ? {0} : {1})",
}

TARGET = Target("C99", ".c", Language(_TEMPLATE, {}, _FUNCTIONS).render)
