"""The AlphaZero agent."""

import collections
import functools
import typing
from typing import Any, Self

import dm_env
import numpy as np
import sonnet as snt
import tensorflow as tf

from mrl import interfaces
from mrl.agents import presets
from mrl.agents.alphazero import acting, learning, matches, networks, updates
from mrl.agents.alphazero import config as config_lib
from mrl.agents.rollouts import league, pipeline
from mrl.base import errors, seeding
from mrl.environments import native, one_seat
from mrl.inference import accelerated, frozen
from mrl.learning import cloning
from mrl.networks import layers
from mrl.process import workers
from mrl.runs import scores


class AlphaZero(learning.SelfPlayLearning):
    """Learns a game by playing many games of it at once, with a search before each move.

    In Acme's loop it plays the environment's episodes, and learns from one batch after each.

    Args:
        environment: a game's rules, or one seat of it. That seat's opponents join the self-play.
        module: turns `game.features`, [B, D], into logits [B, A] and values: the seat's own, [B],
            or where seats take turns every seat's from its own on, [B, S].
        seed: for the network, the games and the learning.
        **settings: fields of `AlphaZero.Config`, over the preset for the game.
    """

    Config = config_lib.AlphaZeroConfig

    def __init__(
        self,
        environment: dm_env.Environment | interfaces.Game,
        module: snt.Module | None = None,
        *,
        seed: int | None = None,
        **settings: Any,
    ):
        is_game = isinstance(environment, interfaces.Game)
        seating = native.seating(environment) if is_game else interfaces.Seating.of(environment)
        self._game = typing.cast(interfaces.Game, seating.game)  # `_set_up` refuses any other.
        self._seating, self._module = seating, module
        self._environment: Any = None if is_game else environment
        self._seed = seed = seeding.resolve(seed)
        self._given = settings if module is None else presets.DESIGN | settings
        self._set_up(self._given)
        config, self.oracle = self.config, self.config.oracle or self._game.oracle
        self._graph = self._updater.graph()
        self._best: dict[str, Any] | None = None
        self._archive = league.Archive()
        self._archive.offer(self._graph)
        self._issued = self._choices = 0
        self._requests: collections.deque[acting.Request] = collections.deque()
        for batch in range(config.batches):
            keys = seeding.derive_each(
                seeding.derive(seed, batch), np.arange(config.games_per_batch)
            )
            self._requests.append(self._request(self._game.pack(self._game.start(keys)), keys))
        self._fighter = self.fighter()
        self._is_due, self._cache_hits = False, 0.0

    @classmethod
    def from_config(
        cls,
        config: Any,
        seating: interfaces.Seating,
        environment: dm_env.Environment | None,
        seed: int,
    ) -> Self:
        return cls(environment or seating.game, seed=seed, **config.as_dict())

    def make_network(self, torso: snt.Module, num_actions: int) -> snt.Module:
        """Returns the network, with `logits` [B, A] and `values`. Override this for other heads.

        Args:
            torso: the module that `network=NAME` chose, from a game's features to [B, F].
            num_actions: A.
        """
        head = layers.PolicyValueHead(num_actions, self.w_init, networks.count_values(self._game))
        return networks.Network(torso, head)

    def legal_actions(self, observations: Any) -> Any:
        """Refuses, since a game's features have no mask."""
        raise errors.UsageError("in AlphaZero's loss, the legal moves are batch.policies >= 0")

    def _set_up(self, settings: dict[str, Any]) -> None:
        """Makes the network, and everything that depends on its settings."""
        self.config = config = self.Config.tuned(self._seating, settings)
        game, is_users = self._game, self._module is not None
        learning_seed = seeding.derive(self._seed, "learn")
        if (network := self._module) is None:
            torso, self.w_init = networks.make_torso(config, game, self._seed)
            network = self.make_network(torso, game.num_actions)
        self._updater = updates.Updater(game, network, self.loss, config, learning_seed, is_users)
        has_gpu = config.network in ("conv", "tower") and tf.config.list_physical_devices("GPU")
        self._accelerated = config.inference == "tensorflow" or (
            config.inference == "auto" and bool(has_gpu)
        )
        self._make_worker = functools.partial(
            acting.SelfPlay,
            game,
            config,
            *_pool(self._environment),
            accelerated.load if self._accelerated else frozen.FrozenGraph.load,
        )

    def fighter(self) -> interfaces.Fighter:
        return self.config.playing(self._graph)

    def select_action(self, observation: Any) -> Any:
        self._choices += 1
        seed = seeding.derive(self._seed, "choice", self._choices)
        if self._environment is not None:
            return np.int32(self._fighter.act(self._environment.view(seed))[0])
        states = self._game.locate(observation.observation)
        seats, seeds = self._game.acting(states).argmax(1), np.array([seed], np.uint64)
        views = native.GameViews(native.seating(self._game), states, seats, seeds)
        return np.int32(self._fighter.act(views)[0])

    def observe_first(self, timestep: dm_env.TimeStep) -> None:
        self._fighter = self.fighter()

    def observe(self, action: Any, next_timestep: dm_env.TimeStep) -> None:
        self._is_due = next_timestep.last()

    def update(self, wait: bool = False) -> None:
        if self._is_due:
            self._is_due = False
            self._take(self._make_worker()(self._requests.popleft()), self._requests.append)

    def diagnostics(self) -> dict[str, float]:
        return {**self._updater.metrics, "cache_hits": self._cache_hits}

    def examine(self, environment: Any, episodes: int, seed: int) -> scores.Evaluation:
        """Plays each fixed opponent, and then the best network so far, which it may replace."""
        config, table, opponents = self.config, environment.table, environment.opponents
        search = config.in_training(num_simulations=config.test_simulations, root=config.train_root)
        fighter = config.playing(self._graph, **search)
        played, columns = [], {}
        for opponent in opponents:
            match = matches.play(table, fighter, opponent, -(-episodes // len(opponents)), seed)
            if table.num_seats > 1:
                columns[opponent.name] = float(np.mean([bool(each.won) for each in match.episodes]))
            played += match.episodes
        is_best = True
        if self._best is not None and table.num_seats > 1:
            # Without noise, two networks would play the same game again and again.
            new, old = (
                config.playing(graph, **search, explore=self._game.takes_turns)
                for graph in (self._graph, self._best)
            )
            seed = seeding.derive(seed, self._issued)
            columns[scores.BEST] = matches.play(table, new, old, config.challenge_games, seed).share
            is_best = columns[scores.BEST] >= config.challenge_share
        if is_best:
            self._best = self._graph
        return scores.Evaluation(scores.Window(len(played), played).scores(), columns, is_best)

    def save(self) -> dict[str, Any]:
        training = {
            "learner": self._updater.save(),
            "archive": self._archive.save(),
            "tasks": [request._asdict() for request in self._requests],
            "best": self._best,
            "issued": self._issued,
            "choices": self._choices,
            "restarts": self._restarts,
        }
        design = {key: getattr(self.config, key) for key in presets.DESIGN}
        return {
            "graph": self._graph,
            "training": training,
            "design": design,
            "policy_kind": "search",
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Restores a saved `state`, with its `network` and `features` unless others were set."""
        settings = state["design"] | self._given
        if any(settings[key] != getattr(self.config, key) for key in presets.DESIGN):
            self._set_up(settings)
        if training := state.get("training"):
            self._updater.restore(training["learner"])
            self._archive.restore(training["archive"])
            self._requests = collections.deque(acting.Request(**each) for each in training["tasks"])
            self._best, self._issued = training["best"], training["issued"]
            self._choices, self._restarts = training["choices"], training["restarts"]
        else:
            self._updater.load_graph(state["graph"])
            self._restart_self_play()
        self._graph = self._updater.graph()
        self._fighter = self.fighter()

    def cloning_targets(self) -> list[cloning.CloningTarget]:
        return [self._updater.cloning_target(self._restart_self_play)]

    def _restart_self_play(self) -> None:
        """Makes the present weights the only version that self-play has."""
        self._archive.begin(graph := self._updater.graph())
        renewed = (each._replace(graph=graph, past=graph) for each in self._requests)
        self._graph, self._requests = graph, collections.deque(renewed)

    def _worker(self, make_environment: Any) -> workers.MakeWorker:
        return self._make_worker

    def _workers(self, offered: workers.Workers) -> workers.Workers:
        return workers.Workers(1) if self._accelerated else super()._workers(offered)

    def _take(self, played: acting.Trajectories, submit: Any) -> pipeline.Batch:
        if self._environment is not None:
            self._environment.record_results(played.meetings)
        submit(self._request(played.states, played.keys))  # The worker plays on meanwhile.
        self._learn(played)
        episodes = [matches.episode(*each[:2], self._game.num_seats) for each in played.results]
        length = sum(length for *_, length in played.results) / max(len(episodes), 1)
        return pipeline.Batch(played.moves, episodes, length)

    def _request(self, states: np.ndarray, keys: np.ndarray) -> acting.Request:
        self._issued += 1
        seed = seeding.derive(self._seed, "task", self._issued)
        chances = self._environment.chances() if league.standings_of(self._environment) else ()
        return acting.Request(self._graph, self._archive.draw(seed), states, keys, seed, chances)

    def _learn(self, played: acting.Trajectories) -> None:
        self._updater.learn(played.examples)
        self._cache_hits = 1 - played.evaluated / max(played.asked, 1)
        self._graph = self._updater.graph()
        if self.config.past_share:
            self._archive.offer(self._graph)
        else:  # No past version plays, so a checkpoint needs none.
            self._archive.begin(self._graph)


def _pool(environment: Any) -> tuple[list[interfaces.Fighter | None], list[float]]:
    """Returns self-play's opponents, with `None` for the agent itself, and their weights."""
    if environment is None:
        return [None], [1.0]
    if type(environment) is not one_seat.OneSeat or not environment.is_plain:
        raise errors.UsageError(
            "alphazero plays a native game by its own rules: it takes no wrapper, step limit, "
            "position or change of reward, and none of Kaggle's engines"
        )
    pool = [
        None if isinstance(each, league.PastVersions) else each for each in environment.opponents
    ]
    for fighter in pool:
        if fighter is not None and fighter.needs_terminal:
            raise errors.UsageError(f"{fighter.name} plays one game at a time, and self-play many")
    return pool or [None], list(environment.opponent_weights) or [1.0]
