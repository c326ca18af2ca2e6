"""JSON values in the form that Kaggle passes to an agent."""

from typing import Any


class Struct(dict[str, Any]):
    """A dict whose keys are attributes too, as Kaggle's observations are."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def structify(value: Any) -> Any:
    """Returns a deep copy of JSON values in which every dict is a `Struct`."""
    if isinstance(value, dict):
        return Struct({key: structify(item) for key, item in value.items()})
    return [structify(item) for item in value] if isinstance(value, list) else value
