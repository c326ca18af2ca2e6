"""A run folder as a fighter."""

import copy
import hashlib
from collections.abc import Collection, Mapping
from typing import Any

import acme
import dm_env
import tree

from mrl import interfaces, runs
from mrl.agents import learners
from mrl.base import errors, settings
from mrl.fighters import players
from mrl.interfaces import bodies, normalising
from mrl.networks import catalogue as networks
from mrl.networks import encoding
from mrl.runs import checkpoints, files
from mrl.search import catalogue as models

FREE_KEYS = ("randomSeed", "episodeSteps", "actTimeout", "runTimeout", "agentTimeout", "timeout")
_KINDS: dict[str, type] = {
    **dict.fromkeys(("env", "agent"), str),
    **dict.fromkeys(("opponents", "eval_opponents", "plugins"), list),
    **dict.fromkeys(("env_config", "agent_config", "schedule", "trained_on", "depends_on"), dict),
}
_NO_RULES = ("game", "observation shapes", "actions", "seats")


def read_config(folder: runs.RunFolder) -> dict[str, Any]:
    """Returns a run's `config.json`, after checking the types of what rebuilds its agent."""
    config = folder.read_config()
    for key, kind in _KINDS.items():
        value: Any = config.get(key, kind())
        if not isinstance(value, kind) or (
            kind is list and {*map(type, config.get(key, ()))} - {str}
        ):
            raise errors.UsageError(f"{folder.config_path} has {value!r} as its {key}")
    return config


def require_plugins(config: Mapping[str, Any], what: str, with_network: bool = True) -> None:
    """Refuses a run whose agent, network or model is from a plugin that has not been loaded."""
    agent, network = config["agent"], str(config.get("agent_config", {}).get("network", "mlp"))
    lacking = None if agent in learners.AGENTS else f"agent {agent}"
    if with_network and not lacking and not learners.AGENTS.is_users(agent):
        lacking = None if network.partition(":")[0] in networks.NETWORKS else f"network {network}"
    model = str(config.get("agent_config", {}).get("model", models.LEARNED)).partition(":")[0]
    if not (lacking or learners.AGENTS.is_users(agent) or model in models.MODELS):
        lacking = f"model {model}"
    if lacking and config.get("plugins"):
        again = " ".join(f"--plugin={name}" for name in config["plugins"])
        raise errors.UsageError(f"{what} needs the {lacking}; give {again} again")


def rules(game: interfaces.Game) -> dict[str, Any]:
    """Returns the settings of a game that a trained agent depends on."""
    return {key: value for key, value in game.config.plain().items() if key not in FREE_KEYS}


def signature(seating: interfaces.Seating) -> dict[str, Any]:
    """Returns, as JSON values, what must be the same wherever a trained agent plays."""
    team_spec = seating.team_spec  # One policy serves any number of bodies.
    shapes = [list(spec.shape) for spec in tree.flatten(team_spec.body_spec.observations)]
    if team_spec.numbered:
        actions: Any = team_spec.numbered.count
    elif team_spec.layout.is_whole:
        actions = int(team_spec.layout.high.max()) + 1  # Of each unit.
    else:
        actions = list(getattr(team_spec.body_spec.actions, "shape", team_spec.layout.low.shape))
    game = seating.game
    return {
        "game": game.name if game else seating.name.partition("/")[0],
        **{
            key: value
            for key, value in (rules(game) if game else {}).items()
            if key not in _NO_RULES
        },
        **(files.recordable(seating.encoder.keywords) if seating.encoder else {}),
        "observation shapes": shapes,
        "actions": actions,
        **({"seats": game.num_seats} if game and not seating.kaggle else {}),
    }


def mismatch(trained_on: Mapping[str, Any], seating: interfaces.Seating) -> str | None:
    """Says how an environment differs from the `signature` of a run, if it does."""
    for key, value in signature(seating).items():
        saved = trained_on.get(key, value)
        if key == "observation shapes" and seating.own_units:  # `max_units` may be raised.
            saved, value = ([shape[1:] for shape in each] for each in (saved, value))
        if saved != value:
            return f"it was trained with {key} {saved}, not {value}"
    return None


class RunFighter(interfaces.Fighter):
    """Plays a checkpoint of a run: `best`, unless the option `checkpoint` names another.

    The other options change the agent's settings; `simulations` is short for `num_simulations`.
    """

    def __init__(self, run_dir: str, options: dict[str, Any]):
        self.name = self.run_dir = run_dir
        folder = runs.RunFolder(run_dir)
        config = read_config(folder)
        if not {"agent", "agent_config", "trained_on"} <= config.keys():
            raise errors.UsageError(f"{folder.config_path} does not say how to rebuild its agent")
        options = dict(options)
        stored = config["agent_config"]
        config |= {"agent_config": stored | options}  # An option may replace what a plugin gave.
        require_plugins(config, run_dir, with_network=False)
        self.checkpoint = checkpoint = options.pop("checkpoint", "best")
        saved = folder.read_checkpoint(checkpoint)
        self.state = checkpoints.without_training(saved["agent"])
        #: How observations were encoded in training: the `encoding`, and the running `statistics`.
        self.seen_as = {key: saved[key] for key in ("encoding", "statistics")}
        with folder.checkpoint_path(checkpoint).open("rb") as file:
            self.version = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        kind = learners.AGENTS[config["agent"]]
        if "simulations" in options and "num_simulations" in kind.names():
            options["num_simulations"] = options.pop("simulations")
        values = {**stored, **options}
        settings.refuse_unknown(kind.name, values, kind)
        self.config = kind(**values)
        self.trained_on = config["trained_on"]
        self._bodies = config.get("bodies", 1)
        self.rules = {k: v for k, v in self.trained_on.items() if k not in _NO_RULES}
        self.env, self.plugins = config.get("env"), config.get("plugins", [])
        self.env_config = config.get("env_config", {})
        self.reads_masks = bool(self.env_config.get("masks"))
        frames = self.env_config.get("frame_stack")
        self._hint = f"; it needs a one-seat view with frame_stack={frames}" if frames else ""
        if texts := self.env_config.get("text_features"):
            self._hint += f"; it needs --env_config=text_features={texts}"
        self._agent: interfaces.Agent | None = None
        self._spec: Any = None
        self._fighter = self.config.fighter(self.state)
        require_plugins(config, run_dir, with_network=self._fighter is None)
        self.options, self.stateless = options, not self.config.remembers
        if self._fighter:
            self.stateless = self._fighter.stateless
        self.plans = self.config.plans
        self.oracle = self.plans and self.config.as_dict().get("oracle", False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "RunFighter":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_agent": None}  # Each process builds its own.

    def refusal(self, seating: interfaces.Seating) -> str | None:
        count = bodies.MultiAgentSpec(seating.spec).count
        if self.config.as_dict().get("identities") and self._bodies != count:
            return f"it was trained with {self._bodies} bodies, not {count}"
        reason = mismatch(self.trained_on, seating)
        if reason:
            return reason + self._hint
        return self._fighter.refusal(seating) if self._fighter and self.plans else None

    def enter(self) -> interfaces.Fighter:
        if self.stateless:
            return self
        if self._fighter:
            return players.named(self._fighter.enter(), self.name)
        return players.PerGameActorFighter(self.name, self._evaluator)

    def _evaluator(self, seating: interfaces.Seating, seed: int) -> acme.Actor:
        return self.rebuilt(seating, None).evaluator(None, seed)

    def portable(self, seating: interfaces.Seating) -> interfaces.Fighter:
        """Returns a fighter that plays this checkpoint, and needs only NumPy."""
        return self._fighter or self.rebuilt(seating, None).fighter()

    def act(self, views: interfaces.Views) -> Any:
        game = views.seating.game
        if self.plans and game and not game.can_locate:  # An observation is not enough for it.
            self._fighter = self.portable(views.seating)
        if self._fighter:
            return self._fighter.act(views)
        agent = self.rebuilt(views.seating, None)
        return [
            agent.evaluator(None, int(seed)).select_action(views.observation(index))
            for index, seed in enumerate(views.seeds)
        ]

    def probabilities_after(
        self, views: interfaces.Views, memory: Any, previous_actions: Any
    ) -> tuple[Any, Any]:
        if self._fighter is None:
            return None, None
        return self._fighter.probabilities_after(views, memory, previous_actions)

    def analyse(
        self, views: interfaces.Views, examine: Collection[int]
    ) -> interfaces.Analysis | None:
        if self.plans and views.seating.game:
            self._fighter = self.portable(views.seating)
        return self._fighter and self._fighter.analyse(views, examine)

    def with_effort(self, factor: float) -> interfaces.Fighter:
        if not self._fighter or (other := self._fighter.with_effort(factor)) is self._fighter:
            return self
        changed = copy.copy(self)
        changed._fighter = other
        return changed

    def actor(self, environment: dm_env.Environment, seed: int) -> acme.Actor | None:
        normalising.freeze(environment, self.seen_as["statistics"])
        if self._fighter:
            return self._fighter.actor(environment, seed)
        return self.rebuilt(interfaces.Seating.of(environment), environment).evaluator(
            environment, seed
        )

    def rebuilt(self, seating: interfaces.Seating, environment: dm_env.Environment | None) -> Any:
        """Returns the run's agent with this checkpoint's weights. It needs TensorFlow."""
        if self._agent is None or seating.spec.rewards != self._spec.rewards:
            self._spec = seating.spec
            with encoding.encoded_as(self.seen_as["encoding"]):
                self._agent = self.config.build(seating, environment, seed=0)
            self._agent.restore(self.state)
        return self._agent
