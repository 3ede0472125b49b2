"""One function block of IEC 61131-3 Structured Text, with standard functions only."""

from workbench.export.language import Language
from workbench.export.step import Step
from workbench.export.target import Target
from workbench.model.expression.nodes import Signal
from workbench.model.expression.printing import OPERATORS

_TEMPLATE = """\
{% set output, dynamic = step.output.name, equation.dynamic %}
{% macro hold_unless_finite(name) -%}
IF NOT (ABS({{ name }}) <= LARGEST) THEN RETURN; END_IF;
{%- endmacro %}
(*
{% for line in heading %}
{{ ("   " + line).rstrip() }}
{% endfor %}

   If an input or the result is not finite, the block raises fault and holds its state and output.
{% if dynamic %}
   Call it once a sample. Set track on the first call, and the output starts from measured with
   no bump. Keep it set through any warm-up, and clear it for free run.
{% if fed %}
   The block stays at fault until it has tracked one finite measurement.
{% endif %}
{% endif %}
*)
FUNCTION_BLOCK {{ step.name }}
{% if step.inputs or dynamic %}
VAR_INPUT
    {% for each in step.inputs %}
    {{ each.name }} : LREAL;
    {% endfor %}
    {% if dynamic %}
    measured : LREAL; (* the plant's output, read only while track is set *)
    track : BOOL; (* the output follows measured *)
    restart : BOOL; (* forget the past, and take this call as the first *)
    {% endif %}
END_VAR
{% endif %}
VAR_OUTPUT
    {{ output }} : LREAL;
    fault : BOOL;
END_VAR
VAR CONSTANT
    LARGEST : LREAL := 1.0E308; (* no infinity or NaN compares as at most this *)
END_VAR
{% if dynamic %}
VAR
    started : BOOL;
    {% for each in step.buffers %}
    {{ each.past }} : ARRAY[0..{{ each.lag }}] OF LREAL; (* [n] is the value n samples ago *)
    {% endfor %}
    {% for z in step.filters %}
    {{ z.name }}_1, {{ z.name }}_2 : LREAL; (* a filter's last two outputs *)
    {% endfor %}
    {% if step.decay %}
    bias, seen : LREAL; (* the mean, fading, of the errors on this many tracked samples *)
    {% endif %}
END_VAR
{% endif %}
VAR_TEMP
    estimate : LREAL;
    {% for name in temporaries + signals[inputs | length :] %}
    {{ name }} : LREAL;
    {% endfor %}
    {% if dynamic %}
    known : BOOL;
    n : INT;
    {% endif %}
END_VAR

fault := TRUE;
{% if dynamic %}
known := track AND (ABS(measured) <= LARGEST);
started := started AND NOT restart;
IF known AND NOT started THEN {{ output }} := measured; END_IF;
{% endif %}
{% for each in step.inputs %}
{{ hold_unless_finite(each.name) }}
{% endfor %}
{% if step.buffers or step.decay %}
IF NOT started THEN
    {% if fed %}
    IF NOT known THEN RETURN; END_IF;
    {% endif %}
    {% for each in step.buffers %}
    {% set first = "measured" if each == step.output else each.name %}
    FOR n := 0 TO {{ each.lag }} DO {{ each.past }}[n] := {{ first }}; END_FOR;
    {% endfor %}
    {% if step.decay %}
    bias := 0.0;
    seen := 0.0;
    {% endif %}
END_IF;
{% endif %}

{% for z, source in filters %}
{% for name, text in source.temporaries %}
{{ name }} := {{ text }};
{% endfor %}
{{ z.name }} := {{ source.terms[0] }};
IF NOT started THEN {{ z.name }}_1 := {{ z.name }}; {{ z.name }}_2 := {{ z.name }}; END_IF;
{{ z.name }} := {{ z.a1 | number }}*{{ z.name }}_1
    + ({{ z.gain | number }}*{{ z.name }} + {{ z.a2 | number }}*{{ z.name }}_2);
{{ hold_unless_finite(z.name) }}

{% endfor %}
{% for name, text in formula.temporaries %}
{{ name }} := {{ text }};
{% endfor %}
estimate := {{ formula.terms | join("\\n    ") }};
{% if step.decay %}
estimate := estimate + bias;
{{ hold_unless_finite("estimate") }}
IF known THEN
    seen := seen + 1.0;
    bias := bias + (measured - estimate)/seen;
    estimate := measured;
END_IF;
bias := bias*{{ step.decay | number }};
{% else %}
{% if dynamic %}
IF known THEN estimate := measured; END_IF;
{% endif %}
{{ hold_unless_finite("estimate") }}
{% endif %}

{% for z in step.filters %}
{{ z.name }}_2 := {{ z.name }}_1;
{{ z.name }}_1 := {{ z.name }};
{% endfor %}
{% for each in step.buffers %}
{{ each.past }}[0] := {{ "estimate" if each == step.output else each.name }};
FOR n := {{ each.lag }} TO 1 BY -1 DO {{ each.past }}[n] := {{ each.past }}[n - 1]; END_FOR;
{% endfor %}
{% if dynamic %}
started := TRUE;
{% endif %}
fault := FALSE;
{{ output }} := estimate;
END_FUNCTION_BLOCK
"""


def _number(value: float) -> str:
    """A typed literal, since some compilers read a bare one in single precision."""
    digits, _, exponent = repr(abs(float(value))).partition("e")
    digits += "" if "." in digits else ".0"
    return f"{'-' * (value < 0)}LREAL#{digits}{'E' * bool(exponent)}{exponent}"


def _signal(step: Step, leaf: Signal) -> str:
    return f"{step.variables[leaf.name].past}[{leaf.lag}]" if leaf.lag else leaf.name


_STRUCTURED_TEXT = Language(
    _TEMPLATE,
    number=_number,
    signal=_signal,
    operators=OPERATORS,
    functions={
        "pow": "EXPT({}, {})",
        "log": "LN({})",
        # The standard has no TANH. Near zero the quotient cancels, and tanh is its own argument.
        "tanh": "SEL(ABS({0}) > 1.0E-5, {0}, 1.0 - 2.0/(EXP(2.0*MIN({0}, 20.0)) + 1.0))",
        # What MIN and MAX make of a NaN is left to the controller.
        "min": "SEL(({0} <= {1}) OR ({0} <> {0}), {1}, {0})",
        "max": "SEL(({0} >= {1}) OR ({0} <> {0}), {1}, {0})",
    },
    library=str.upper,
)


TARGET = Target("Structured Text (IEC 61131-3)", ".st", _STRUCTURED_TEXT.render)
