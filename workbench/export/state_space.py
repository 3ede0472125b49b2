"""A linearisation as a system of python-control."""

from typing import Any


def to_control(linear: Any) -> Any:
    """The result of `analysis.linearise` as a discrete-time `control.StateSpace`.

    Its signals are deviations from the operating point, and its `dt` is the model's period in
    seconds, or True where that is not known. python-control allows no dot in a signal's name, so
    each dot becomes an underscore.
    """
    import control

    if not hasattr(linear, "A"):
        raise ValueError("Linearise the model first: to_control(analysis.linearise(model, point)).")
    if not linear.inputs:
        raise ValueError(
            f"The model of {linear.outputs[0]!r} has no inputs, so it is not a system."
        )
    names, count = [*linear.outputs, *linear.inputs], len(linear.outputs)
    for place, name in enumerate(names):
        if "." in name:
            label = name.replace(".", "_")
            while label in names:
                label += "_"
            names[place] = label
    matrices = linear.A, linear.B, linear.C, linear.D
    period = linear.period or True
    return control.ss(*matrices, dt=period, inputs=names[count:], outputs=names[:count])
