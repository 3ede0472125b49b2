"""A function file for MATLAB and Octave."""

import re

from workbench.export.language import Language
from workbench.export.subject import Subject
from workbench.export.target import Target

_TEMPLATE = """\
function result = {{ name }}(data, warmup)
% A column for each output, on each row of data; NaN where an input is missing.
% Save as {{ name }}.m.
%
{{ heading("% ") }}
%
% data is a table, or a struct of vectors. A signal goes by its column's name, or by the name
% before it in the list above. A run that diverges raises an error.
{% if dynamic %}
% Rows are one sample apart, and a missing input starts a new segment. The outputs measured in the
% first warmup rows of each segment set its start and come back as measured; no later one is read.
% With none, it starts from a steady state.
{% else %}
% The model is of steady states, so warmup has no effect.
{% endif %}

fields = fieldnames(data);
rows = numel(data.(fields{1}));
inputs = zeros(rows, {{ inputs | length }});
{% for each in inputs %}
inputs(:, {{ loop.index }}) = column(data, rows, {{ text(each.name) }}, 'in_{{ each.stem }}');
{% endfor %}
row = find(any(isinf(inputs), 2), 1);
if ~isempty(row)
    error('model:input', 'An input is infinite at row %d.', row);
end
if nargin < 2
    warmup = {{ model.warmup }};
elseif ~isscalar(warmup) || warmup < 0 || warmup ~= round(warmup)
    error('model:warmup', 'warmup must be a whole number from 0.');
end
result = NaN(rows, {{ outputs | length }});
measured = result;
{% for each in outputs if dynamic %}
measured(:, {{ loop.index }}) = column(data, rows, {{ text(each.name) }}, ...
    'out_{{ each.stem }}', result(:, 1));
{% endfor %}
edges = diff([0; ~any(isnan(inputs), 2); 0]);
for ends = [find(edges > 0), find(edges < 0) - 1]'
    part = ends(1):ends(2);
    warm = measured(part(1:min(warmup, end)), :);
    [result(part, :), s] = free_run(inputs(part, :), warm);
    if s.lost
        error('model:start', ['The model has no steady state for the inputs of row %d. Give it ' ...
            'a measured output to start from, within a warm-up of at least one row.'], part(1));
    end
    limits = {{ "runaway(inputs(part, :), warm, result(part, :), s)" if fed else "realmax" }};
    [j, k] = find(~(abs(result(part, :)) <= limits)', 1);
    if ~isempty(k)
        error('model:diverges', 'The model diverges at row %d, where it gives %.3g.', ...
            part(k), result(part(k), j));
    end
end
end
{% for procedure, lines in procedures.items() %}

function s = {{ procedure }}_of(s)
{{ lines | join("\\n") }}
end
{% endfor %}

function [result, s] = free_run(inputs, warm, start)
% One segment's outputs up to any fault, and its last state. It may share another's start.
{% for field, kind, shape, comment in fields %}
{% set zero = "zeros(%s)" % ([1] + shape)[-2:] | join(", ") if shape else 0 %}
s.{{ field }} = {{ zero }};{{ " % " ~ comment if comment }}
{% endfor %}
result = NaN(size(inputs, 1), {{ outputs | length }});
for j = 1:{{ outputs | length }}
    known = [warm(isfinite(warm(:, j)), j); NaN];
    s.initial(j) = known(1);
end
if nargin > 2
    [s.level, s.placed, s.rests] = deal(start.level, true, true);
end
for k = 1:size(inputs, 1)
    {% for each in inputs %}
    s.in_{{ each.stem }} = inputs(k, {{ loop.index }});
    {% endfor %}
    s.free = k > size(warm, 1);
    s.seen = result(k, :);
    if ~s.free, s.seen = warm(k, :); end
    s = sample_of(s);
    if s.fault, return; end
    result(k, :) = [s.out_{{ outputs | join(", s.out_", "stem") }}];
end
end
{% if fed %}

function limits = runaway(inputs, warm, result, start)
% The magnitudes past which a run has blown up, rather than integrated or levelled off.
rows = size(result, 1);
warm(isinf(warm)) = NaN;
limits = {{ divergence.LEVELS }} * max(abs([{{ levels }}; result(1, :); warm]));
if all(all(abs(result) <= limits)), return; end
[~, lowest] = min(inputs, [], 1);
[~, highest] = max(inputs, [], 1);
start.initial(isnan(start.initial)) = 0;
for row = unique([floor(linspace(1, rows, 256)), lowest, highest])
    held = free_run(repmat(inputs(row, :), {{ fed + 1 }}, 1), warm([], :), start);
    limits = max([limits; ({{ divergence.PUSHES }} + 2 * rows) * abs(held - start.initial)]);
end
if all(all(abs(result) < {{ divergence.HOPELESS }} * limits)) && any(any(abs(result) > limits))
    peaks = max(abs(result), [], 1);
    longer = free_run(repmat(inputs, {{ divergence.REPEATS }}, 1), warm);
    if ~any(any(abs(longer) > {{ divergence.GROWTH }} * peaks)), limits = peaks; end
end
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

_SYNTAX = {
    **{"field": "s.{}", "index": "{}({})", "comma": ", ", "comment": "% {}", "continued": " ..."},
    **{"choice": "if {1}, {0} = {2}; else, {0} = {3}; end", "declare": "{1}", "NotEq": "~="},
    **{"if": "if {}", "elif": "elseif {}", "else": "else", "short if": "if {}, {} end"},
    **{"while": "while {}", "for": "for {0} = {1}:{3}", "across": "{0} = {1}:{3};"},
    **{"Not": "~{}", "call": "s = {1}_of(s);"},
    **dict.fromkeys(["end if", "end while", "end for"], "end"),
}
_FUNCTIONS = {
    "pow": "only_if({0} >= 0 || {1} == round({1}), power({0}, {1}))",
    "sqrt": "only_if({0} >= 0, sqrt({0}))",
    "log": "only_if({0} >= 0, log({0}))",
    "min": "only_if(~isnan({0}) && ~isnan({1}), min({0}, {1}))",
    "max": "only_if(~isnan({0}) && ~isnan({1}), max({0}, {1}))",
}
_MATLAB = Language(_TEMPLATE, _SYNTAX, _FUNCTIONS, base=1, batch=True)


def write(subject: Subject) -> str:
    """The function file's source."""
    return _MATLAB.render(subject, text=_text)


def _text(name: str) -> str:
    """`name` as a character vector, whatever encoding the file is read in."""
    if re.fullmatch("[ -~]*", name):
        return "'" + name.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(name.encode())}), 'UTF-8')"


TARGET = Target("MATLAB / Octave", ".m", write)
