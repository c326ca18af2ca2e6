"""The player inside the submission of a run that learned through a user's encoding."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any

from mrl.agents.export import plugins
from mrl.environments import encodings


class Player:
    """Plays one seat of one game. The constructor takes the arguments of `playing.Player`."""

    def __init__(self, recipe: Any, load: Callable[[str], Any], configuration: Any, _: Any):
        kind, fighter = plugins.classes(recipe, load)
        name, keywords, shape = recipe["encoder"]
        self._encoder = encodings.encoder_of(name, kind(**keywords), keywords, tuple(shape))
        self._fighter, self._seating = fighter(**recipe["fighter"]).enter(), self._encoder.seating()
        self._configuration = configuration

    def __call__(self, observation: Mapping[str, Any]) -> Any:
        shown = observation, self._configuration
        view = encodings.EncodedView(self._seating, 0, secrets.randbits(64), shown)
        return self._encoder.decode(self._fighter.act(view)[0], shown)
