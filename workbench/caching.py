"""Values that are computed once for an object, by threads side by side."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")
Value = TypeVar("Value")


class cached(Generic[Value]):
    """Like `functools.cached_property`, which on Python 3.11 holds one lock for all instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


def per_owner(compute: Callable[[Owner], Value]) -> Callable[[Owner], Value]:
    """Keep a function's value for each argument, for as long as that argument lives."""
    values: WeakKeyDictionary[Owner, Value] = WeakKeyDictionary()

    def lookup(owner: Owner) -> Value:
        if owner not in values:
            values[owner] = compute(owner)
        return values[owner]

    return lookup


def amended(record: Owner, **changes: Any) -> Owner:
    """Like `dataclasses.replace`, but quick, for fields that nothing `cached` depends on."""
    new = object.__new__(type(record))
    vars(new).update(vars(record), **changes)
    return new
