"""Values that are computed once for an object, by threads side by side."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, ParamSpec, TypeVar, cast
from weakref import WeakKeyDictionary, ref

Owner = TypeVar("Owner")
Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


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


def remembering(method: Callable[Arguments, Value], count: int) -> Callable[Arguments, Value]:
    """A bound `method` that keeps its latest results, for its own object to hold.

    It does not hold that object in turn, whose memory is thus freed as soon as it is dropped. So a
    caller must hold the object too.
    """
    bound: Any = method
    owner, function = ref(bound.__self__), bound.__func__
    kept: Any = lru_cache(count)(lambda *args, **named: function(owner(), *args, **named))
    return cast(Callable[Arguments, Value], kept)


def amended(record: Owner, **changes: Any) -> Owner:
    """Like `dataclasses.replace`, but quick, for fields that nothing `cached` depends on."""
    new = object.__new__(type(record))
    vars(new).update(vars(record), **changes)
    return new
