"""One function block of IEC 61131-3 Structured Text, second edition, with standard functions only.

It keeps to what matiec, the compiler of Beremiz and OpenPLC, gets right: that one reads literals in
single precision's range only, and skips some FOR loops of one turn.
"""

from workbench.export.language import Language
from workbench.export.target import Target

_TEMPLATE = """\
{% set types = {"real": "LREAL", "int": "INT", "bool": "BOOL"} %}
{% macro measured(output) %}measured{{ ("_" ~ output.stem) * several }}{% endmacro %}
{% macro array(shape) -%}
ARRAY[{% for n in shape %}0..{{ [n - 1, 1] | max }}{{ ", " if not loop.last }}{% endfor %}] OF
{%- endmacro %}
(*
{{ heading("   ") }}

   If an input or a result is not finite, the block raises fault and holds its state and output.
{% if dynamic %}
   Call it once a sample. Set track on the first call, and the output starts from its measurement
   with no bump; otherwise it starts at rest. Keep track set through any warm-up, and clear it for
   free run.
{% endif %}
*)
FUNCTION_BLOCK {{ name }}
{% if inputs or dynamic %}
VAR_INPUT
    {% for each in inputs %}
    in_{{ each.stem }} : LREAL;
    {% endfor %}
    {% for each in outputs if dynamic %}
    {{ measured(each) }} : LREAL; (* read only while track is set *)
    {% if several %}
    missing_{{ each.stem }} : BOOL; (* this sample has no such measurement *)
    {% endif %}
    {% endfor %}
    {% if dynamic %}
    track : BOOL; (* the output follows its measurement *)
    restart : BOOL; (* forget the past, and take this call as the first *)
    {% endif %}
END_VAR
{% endif %}
VAR_OUTPUT
    out_{{ outputs | join(", out_", "stem") }} : LREAL;
    {% for each in hidden %}
    hidden_{{ each.stem }} : LREAL;
    {% endfor %}
    fault : BOOL;
END_VAR
VAR
    vast : LREAL; (* a value this large counts as not finite, and a measurement as missing *)
    {% for field, kind, shape, comment in fields if field not in ports + ["fault"] %}
    {% set note = " (* %s *)" % comment if comment else "" %}
    {{ field }} : {{ array(shape) ~ " " if shape }}{{ types[kind] }};{{ note }}
    {% endfor %}
END_VAR
{% if locals %}
VAR_TEMP
    {% for kind, pairs in locals.items() | groupby(1) %}
    {% for some in pairs | batch(6) %}
    {{ some | join(", ", 0) }} : {{ types[kind] }};
    {% endfor %}
    {% endfor %}
END_VAR
{% endif %}

vast := EXPT(LREAL#10.0, LREAL#300.0);
{% if dynamic %}
started := started AND NOT restart;
{% for each in outputs %}
{% set known = "track" ~ (" AND NOT missing_" ~ each.stem) * several %}
seen[{{ loop.index0 }}] := SEL({{ known }}, vast, {{ measured(each) }});
{% endfor %}
{% endif %}
{{ procedures.sample | join("\\n") }}
END_FUNCTION_BLOCK
"""

_SYNTAX = {
    **{"field": "{}", "comma": ", ", "comment": "(* {} *)", "declare": "{1}", "call": ""},
    **{"assign": "{} := {};", "choice": "IF {1} THEN {0} := {2}; ELSE {0} := {3}; END_IF;"},
    **{"True": "TRUE", "False": "FALSE", "Eq": "=", "NotEq": "<>", "return": "RETURN;"},
    **{"And": " AND ", "Or": " OR ", "Not": "NOT {}", "finite": "(ABS({}) < vast)"},
    **{"if": "IF {} THEN", "elif": "ELSIF {} THEN", "else": "ELSE", "end if": "END_IF;"},
    **{"short if": "IF {} THEN {} END_IF;", "while": "WHILE {} DO", "end while": "END_WHILE;"},
    **{"for": "{0} := {1};\nWHILE {0} < {2} DO", "end for": "    {0} := {0} + 1;\nEND_WHILE;"},
}
_FUNCTIONS = {
    "pow": "EXPT({}, {})",
    "log": "LN({})",
    # The standard has no TANH. Near zero the quotient cancels, and tanh is its own argument.
    "tanh": "SEL(ABS({0}) > LREAL#1.0E-5, {0}, "
    "LREAL#1.0 - LREAL#2.0/(EXP(LREAL#2.0*MIN({0}, LREAL#20.0)) + LREAL#1.0))",
    # What MIN and MAX make of a NaN is left to the controller.
    "min": "SEL(({0} <= {1}) OR ({0} <> {0}), {1}, {0})",
    "max": "SEL(({0} >= {1}) OR ({0} <> {0}), {1}, {0})",
}


def _number(value: float) -> str:
    """A typed literal, since some compilers read a bare one in single precision, or a power."""
    digits, _, exponent = repr(abs(value)).partition("e")
    digits += "" if "." in digits else ".0"
    if value and not 1e-37 < abs(value) < 1e38:  # a compiler would work out a product of literals
        return f"{'-' * (value < 0)}(LREAL#{digits}*EXPT(LREAL#10.0, {_number(float(exponent))}))"
    return f"{'-' * (value < 0)}LREAL#{digits}{'E' * bool(exponent)}{exponent}"


_STRUCTURED_TEXT = Language(_TEMPLATE, _SYNTAX, _FUNCTIONS, _number, str.upper)

TARGET = Target("Structured Text (IEC 61131-3)", ".st", _STRUCTURED_TEXT.render)
