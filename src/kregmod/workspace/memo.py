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


def remembered_lately(limit: int) -> Callable[[Method], Method]:
    """The same for large results: only those of the paths that were asked for last are kept."""

    def decorate(method: Method) -> Method:
        name = f"results of {method.__name__}"

        @wraps(method)
        def recall(self: object, path: str) -> object:
            results = self.__dict__.setdefault(name, {})
            result = results[path] = results.pop(path, None) or method(self, path)
            if len(results) > limit:
                del results[next(iter(results))]
            return result

        return cast(Method, recall)

    return decorate
