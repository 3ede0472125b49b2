"""A function file for MATLAB and Octave."""

import re

from workbench.export.language import Language
from workbench.export.subject import Subject
from workbench.export.target import Target

_TEMPLATE = """\
function result = {{ step.name }}(data, warmup)
% The output on each row of data; NaN where an input is missing. Save as {{ step.name }}.m.
%
{% for line in heading %}
{{ ("% " + line).rstrip() }}
{% endfor %}
%
% data is a table, or a struct of vectors. A signal goes by its column's name, or by the name
% before it in the list above. A run that diverges raises an error.
{% if equation.dynamic %}
% Rows are one sample apart, and a missing input starts a new segment. The first warmup measured
% outputs of each segment set its start and come back as measured; no later one is read. With
% none, it starts from a steady state.
{% else %}
% The model is of steady states, so warmup has no effect.
{% endif %}

fields = fieldnames(data);
rows = numel(data.(fields{1}));
inputs = zeros(rows, {{ inputs | length }});
{% for each in step.inputs %}
inputs(:, {{ loop.index }}) = column(data, rows, {{ text(each.column) }}, '{{ each.name }}');
{% endfor %}
row = find(any(isinf(inputs), 2), 1);
if ~isempty(row)
    error('model:input', 'An input is infinite at row %d.', row);
end
usable = ~any(isnan(inputs), 2);
result = NaN(rows, 1);
limit = repmat(realmax, rows, 1);
{% if equation.dynamic %}
if nargin < 2
    warmup = {{ [lag, 1] | max }};
elseif ~isscalar(warmup) || warmup < 0 || warmup ~= round(warmup)
    error('model:warmup', 'warmup must be a whole number from 0.');
end
measured = column(data, rows, {{ text(step.output.column) }}, '{{ step.output.name }}', result);
edges = diff([0; usable; 0]);
starts = find(edges > 0);
stops = find(edges < 0) - 1;
for s = 1:numel(starts)
    part = starts(s):stops(s);
    warm = measured(part(1:min(warmup, numel(part))));
    signals = prepared(inputs(part, :));
    {% if fed %}
    start = warm(find(isfinite(warm), 1));
    if isempty(start)
        start = steady_state(signals, starts(s));
    end
    result(part) = free_run(signals, numel(part), start, warm);
    limit(part) = runaway(inputs(part, :), start, warm, norm(result(part), Inf));
    {% else %}
    result(part) = free_run(signals, numel(part), 0, warm);
    {% endif %}
end
{% else %}
signals = num2cell(inputs, 1);
result(usable) = equation(usable, [], signals{1:size(inputs, 2)});
{% endif %}
row = find(usable & ~(abs(result) <= limit), 1);
if ~isempty(row)
    error('model:diverges', 'The model diverges at row %d, where it gives %.3g.', row, result(row));
end
end

function value = equation({{ (["k", step.output.name] + signals) | join(", ") }})
{% for name, text in formula.temporaries %}
{{ name }} = {{ text }};
{% endfor %}
value = {{ formula.terms | join(" ...\\n    ") }};
end
{% if equation.dynamic %}

function output = free_run(signals, rows, start, warm)
% One segment's outputs, from the output start and the measurements of the warm-up.
k = {{ lag }} + (1:rows)';
output = repmat(start, k(end), 1);
{% if not fed %}
output(k) = equation(k, output, signals{:});
{% endif %}
offset = 0;
seen = 0;
for i = 1:rows
    value = {{ "equation(k(i), output, signals{:})" if fed else "output(k(i))" }} + offset;
    if i <= numel(warm) && isfinite(warm(i))
        {% if step.decay %}
        seen = seen + 1;
        offset = offset + (warm(i) - value) / seen;
        {% endif %}
        value = warm(i);
    end
    output(k(i)) = value;
    offset = offset * {{ step.decay | number }};
end
output = output(k);
end

function signals = prepared(inputs)
% One segment's inputs and filters, after {{ lag }} samples of history that repeat its first row.
k = {{ lag }} + (1:size(inputs, 1))';
{% for name in inputs %}
{{ name }} = [repmat(inputs(1, {{ loop.index }}), {{ lag }}, 1); inputs(:, {{ loop.index }})];
{% endfor %}
{% for z, source in filters %}
{% for name, text in source.temporaries %}
{{ name }} = {{ text }};
{% endfor %}
x = {{ source.terms[0] }};
{{ z.name }} = from_rest(k, x + zeros(size(k)), {{ z.gain }}, {{ z.a1 }}, {{ z.a2 }});
{% endfor %}
signals = { {{- signals | join(", ") -}} };
end
{% endif %}
{% if filters %}

function z = from_rest(k, x, gain, a1, a2)
% z(k) = gain x(k) + a1 z(k-1) + a2 z(k-2), starting at rest.
z = zeros(k(end), 1);
z(k) = filter(gain, [1, -a1, -a2], x, [a1 + a2; a2] * x(1));
end
{% endif %}
{% if fed %}

function limit = runaway(inputs, start, warm, peak)
% The magnitude past which a run has blown up, rather than integrated or levelled off.
rows = size(inputs, 1);
k = {{ lag }} + (1:rows)';
signals = prepared(inputs);
pushes = abs(equation(k, repmat(start, k(end), 1), signals{:}) - start);
level = max(abs([{{ level }}; start; warm(isfinite(warm))]));
limit = max([100 * level; (1000 + 2 * rows) * pushes(isfinite(pushes))]);
if limit < peak && peak < 1e12 * limit
    longer = free_run(prepared(repmat(inputs, 5, 1)), 5 * rows, start, warm);
    if ~any(abs(longer) > 1e4 * peak)
        limit = peak;
    end
end
end

function level = steady_state(signals, row)
% A level at which the first inputs hold the output, by Newton's method.
surplus = @(y) equation({{ lag + 1 }}, y + zeros({{ lag }}, 1), signals{:}) - y;
guesses = [ ...
    {% for some in guesses | batch(8) %}
    {{ some | map("number") | join(", ") }}{{ "];" if loop.last else ", ..." }}
    {% endfor %}
for guess = guesses
    level = guess;
    for i = 1:{{ newton_steps }}
        here = surplus(level);
        nudge = 1e-6 * (abs(level) + abs(here)) + 1e-12;
        slope = (surplus(level + nudge) - here) / nudge;
        change = here / slope;
        level = level - change;
        if ~(abs(change) > 1e-14 * abs(level))
            break
        end
    end
    if abs(change) <= 1e-9 * abs(level) + 1e-15 && slope < -1e-8
        return
    end
end
error('model:start', ['The model has no steady state for the inputs of row %d. Give it a ' ...
    'measured output to start from, within a warm-up of at least one row.'], row);
end
{% endif %}

function values = column(data, rows, name, alias, fallback)
fields = fieldnames(data);
if any(strcmp(fields, name))
    values = data.(name);
elseif any(strcmp(fields, alias))
    values = data.(alias);
elseif nargin > 4
    values = fallback;
else
    error('model:input', 'The data has no column ''%s'' or ''%s''.', name, alias);
end
if ~(isnumeric(values) || islogical(values)) || numel(values) ~= rows
    error('model:input', 'Column ''%s'' must have a number for each of the %d rows.', name, rows);
end
values = double(values(:));
end

function value = only_if(defined, value)
% NaN outside a function's domain, where MATLAB would turn complex or skip a NaN.
value(~defined) = NaN;
value = real(value);
end
"""

_MATLAB = Language(
    _TEMPLATE,
    number=lambda value: repr(float(value)),
    signal=lambda step, leaf: f"{leaf.name}(k-{leaf.lag})" if leaf.lag else f"{leaf.name}(k)",
    operators={
        "mul": "{} .* {}",
        "div": "{} ./ {}",
        "neg": "-{}",
        "square": "{} .^ 2",
        "cube": "{} .^ 3",
    },
    functions={
        "pow": "only_if({0} >= 0 | {1} == round({1}), power({0}, {1}))",
        "sqrt": "only_if({0} >= 0, sqrt({0}))",
        "log": "only_if({0} >= 0, log({0}))",
        "min": "only_if(~isnan({0}) & ~isnan({1}), min({0}, {1}))",
        "max": "only_if(~isnan({0}) & ~isnan({1}), max({0}, {1}))",
    },
)


def write(subject: Subject) -> str:
    """The function file's source."""
    return _MATLAB.render(subject, text=_text)


def _text(name: str) -> str:
    """`name` as a character vector, whatever encoding the file is read in."""
    if re.fullmatch("[ -~]*", name):
        return "'" + name.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(name.encode())}), 'UTF-8')"


TARGET = Target("MATLAB / Octave", ".m", write)
