"""Runs a game in Kaggle's engine while the native rules follow along to supply arrays and masks."""

from typing import Any

from mrl import interfaces
from mrl.base import seeding
from mrl.environments import native
from mrl.environments.adapters.kaggle import engines
from mrl.environments.games import following, kaggle_game


class KaggleTable(native.GameTable):
    """One game in Kaggle's engine, mirrored by the native rules.

    The engine decides what happens. The native rules replay each step to provide array observations
    and legal actions.

    Attributes:
        engine: The `kaggle_environments` environment that runs the game.
    """

    def __init__(self, game: kaggle_game.KaggleGame):
        """Makes Kaggle's engine for a game.

        Args:
            game: The native rules, whose configuration the engine receives too.
        """
        super().__init__(game)
        self.seating = native.seating(game, f"kaggle:{game.name}")
        self.batches = False
        self._rules = game
        self.engine = engines.make(game.name, game.kaggle_configuration())
        self._seed = 0

    def __deepcopy__(self, memo: dict[int, Any]) -> "KaggleTable":
        clone = KaggleTable(self._rules)  # The engine's own `clone` rejects some of its states.
        clone.restore(self.snapshot())
        return clone

    def start(self, seed: int) -> None:
        self._seed, self.engine.logs = seed, []
        self._configure()
        with engines.seeded(seed):
            self.engine.reset(self.num_seats)
        self.states = self._rules.from_kaggle(self.engine.state, seed)

    def play(self, actions: Any) -> None:
        joint, acting = self.game.joint_actions(actions), self.acting()
        if not acting:
            return
        # The bandit engine crashes on the default action of a seat that has forfeited.
        moves: list[Any] = [-1 if has_forfeited else None for has_forfeited in self.forfeits()]
        for seat in acting:
            moves[seat] = self._rules.action_to_kaggle(self.states[0], seat, joint[seat])
        with engines.seeded(seeding.derive(self._seed, len(self.engine.steps))):
            step = self.engine.step(moves)
        if following.follow(self.game, self.states, step):  # Then adopt the engine's state.
            self.states = self._rules.from_kaggle(step, self._seed)

    play_and_look = interfaces.Table.play_and_look

    def view(self, seat: int, seed: int) -> native.GameViews:
        inputs = self._rules.seen_in(self.engine.state, seat), self.engine.configuration
        return native.RecordedView(self.seating, self.states, seat, seed, inputs)

    def snapshot(self) -> Any:
        return super().snapshot(), tuple(self.engine.steps), self._seed  # Past steps never change.

    def restore(self, token: Any) -> None:
        states, steps, seed = token
        super().restore(states)
        self.engine.steps, self.engine.state = list(steps), steps[-1]
        if seed != self._seed:
            self._seed = seed
            self._configure()

    def _configure(self) -> None:
        """Writes this game's seed into the engine, or else Halite would reuse its first map."""
        for key, value in self._rules.kaggle_configuration(self.game.start(self._seed)[0]).items():
            setattr(self.engine.configuration, key, value)  # `update` would miss the attribute.
