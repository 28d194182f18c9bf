"""A cache for methods."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method) -> Method:
    """Like `functools.cache`, but the results belong to the object: they end with it, and go with it to a worker."""
    name = f"results of {method.__name__}"

    @wraps(method)
    def recall(self: object, *arguments: object) -> object:
        results = self.__dict__.setdefault(name, {})
        if arguments not in results:
            results[arguments] = method(self, *arguments)
        return results[arguments]

    return cast(Method, recall)
