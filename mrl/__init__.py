"""Planning and learning in games.

The library is in the subpackages: `environments`, `agents`, `models`, `search`, `networks`, `runs`
and `interfaces`. Importing any of them is quick: TensorFlow loads when a network is first needed.
"""

from mrl.base import lazy, version
from mrl.base.errors import (
    DriftError,
    Error,
    IllegalMoveError,
    NumericsError,
    RulesError,
    UsageError,
)


def _fighter(name: str) -> object:
    from mrl.agents import catalogue

    return catalogue.fighter(name)


lazy.PROVIDERS["fighter"] = _fighter

__version__ = version.VERSION
__all__ = ["DriftError", "Error", "IllegalMoveError", "NumericsError", "RulesError", "UsageError"]
