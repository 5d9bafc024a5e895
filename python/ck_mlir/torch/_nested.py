"""The lists, tuples and dictionaries in an op's arguments and results."""

from collections.abc import Callable, Iterator
from typing import Any

from ck_mlir.torch._linalg.types import Type


def nested_map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple) and not isinstance(value, Type):
        return [nested_map(function, item) for item in value]
    if isinstance(value, dict):
        return {key: nested_map(function, item) for key, item in value.items()}
    return function(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict) and not isinstance(value, Type):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value
