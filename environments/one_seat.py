"""The environment in which the caller plays one seat of a game, and fighters play the others."""

import bisect
import dataclasses
import itertools
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import dm_env
import numpy as np

from mrl import interfaces
from mrl.base import errors, seeding, settings
from mrl.environments import plural
from mrl.fighters import players
from mrl.interfaces import moves, notation
from mrl.interfaces import table as table_lib
from mrl.models import snapshots

MAX_RETRIES = 10  # Consecutive penalised moves before a forfeit, so that every episode ends.
_STANDING_STEP_SIZE = 0.02  # Step size of the moving average of results against an opponent.
_MIN_PRIORITY = 0.05  # Keeps beaten opponents in play, so that they are not forgotten.


@dataclasses.dataclass(frozen=True)
class SeatConfig(settings.Settings):
    """The settings for the caller's seat, opponents and rewards.

    Attributes:
        switch_seats: The probability that the caller gets a random seat other than the first.
        opponent_weights: The relative probability with which each fighter of the pool is drawn. By
            default all are equally likely.
        step_reward: A reward that is added to every move that does not end the game.
        win_reward: If set, the reward that replaces the last move's reward after a win.
        draw_reward: If set, the reward that replaces the last move's reward after a draw.
        loss_reward: If set, the reward that replaces the last move's reward after a loss.
        illegal: The effect of an illegal move. `raise` raises `IllegalMoveError` and leaves the
            position unchanged, `forfeit` loses the game, and `penalty` pays `illegal_reward` and
            asks for another move.
        illegal_reward: The reward for an illegal move if `illegal` is `penalty`.
        prefer_losses: Whether to draw an opponent more often the worse the caller has recently done
            against it, as in prioritised fictitious self-play.
    """

    switch_seats: float = settings.bounded(0.0, 0, 1)
    opponent_weights: tuple[float, ...] | None = settings.bounded(None, 0)
    step_reward: float = 0.0
    win_reward: float | None = None
    draw_reward: float | None = None
    loss_reward: float | None = None
    illegal: Literal["raise", "forfeit", "penalty"] = "forfeit"
    illegal_reward: float = -1.0
    prefer_losses: bool = False


def counts_of(goals: np.ndarray | None, seat: int, has_faulty_opponent: bool) -> dict[str, int]:
    """Returns what is logged of a seat's episode beside its return, given any `goals` [S]."""
    counts = {"opponent_faults": 1} if has_faulty_opponent else {}
    if goals is not None:
        counts |= {"goals": int(goals[seat]), "conceded": int(goals.sum() - goals[seat])}
    return counts


class OneSeat(plural.SpecEnvironment):
    """A single-agent environment made of one seat of a game and a pool of opponents.

    One step plays the caller's move, and then the opponents' moves until the caller is to act
    again.

    Attributes:
        config: The settings.
        opponents: The pool of fighters from which the other seats are filled in each episode.
        opponent_weights: The relative probability with which each fighter of the pool is drawn.
        seat: The caller's seat in the current episode.
        outcome: 1, 0 or -1 for a win, draw or loss, and `None` until the episode has ended.
        has_winner: Whether the game has other seats to win against.
        illegal_moves: The number of illegal moves that the caller has made in this episode.
        meetings: The results of the last finished episode, as a pair for each other seat: the index
            of its fighter in the pool, and the caller's score against it, which is 1 for finishing
            above it, 0.5 for a tie and 0 otherwise.
        standings: With `prefer_losses`, the moving average of the caller's score against each
            fighter of the pool. Otherwise it is empty.
    """

    def __init__(
        self,
        table: interfaces.Table,
        opponents: Sequence[interfaces.Fighter],
        config: SeatConfig,
        seed: int,
        first_episode: int = 0,
    ):
        weights = config.opponent_weights or (1.0,) * len(opponents)
        if len(weights) != len(opponents) or (opponents and not sum(weights) > 0):
            raise errors.UsageError(
                f"opponent_weights must be {len(opponents)} numbers, one an opponent and not all 0"
            )
        self.has_winner = table.num_seats > 1
        outcome_rewards = config.win_reward, config.draw_reward, config.loss_reward
        if not self.has_winner and any(each is not None for each in outcome_rewards):
            raise errors.UsageError(
                f"{table.seating.name} has one seat, and so no win or loss to pay"
            )
        for fighter in opponents:
            fighter.check(table.seating)
        self.table = table
        self.name = table.seating.name
        self.game = table.seating.game
        self.always_ends = table.always_ends
        self.opponents = tuple(opponents)
        self.opponent_weights = weights
        self.standings = (0.5,) * len(opponents) * config.prefer_losses
        self.meetings: Sequence[tuple[int, float]] = ()
        self.config = config
        self._seed = seed
        self._episode = first_episode
        self._moves = moves.of(table.seating)
        self._snapshotter = snapshots.Snapshotter()
        self._running = False
        self._fighters: dict[int, interfaces.Fighter] = {}  # This episode's opponents, by seat.
        self.seat = 0
        self.outcome: int | None = None
        self.illegal_moves = 0
        self._has_faulty_opponent = False

    @property
    def spec(self) -> Any:
        return self.table.seating.spec

    @property
    def is_plain(self) -> bool:
        """Whether this is a native game with its usual initial state and unshaped rewards."""
        config = self.config
        shaped = {config.win_reward, config.draw_reward, config.loss_reward} != {None}
        return self.table.batches and not shaped and not config.step_reward

    @property
    def counts(self) -> dict[str, int]:
        """The episode's goal counts, and `opponent_faults` if an opponent failed or forfeited."""
        return counts_of(self.table.goals(), self.seat, self._has_faulty_opponent)

    def chances(self) -> Sequence[float]:
        """Returns the current relative probability of drawing each fighter of the pool.

        This is the fighter's weight. With `prefer_losses` it is multiplied by 0.05 + (1 -
        standing)², as in prioritised fictitious self-play (Vinyals et al. 2019).
        """
        priorities = [_MIN_PRIORITY + (1 - each) ** 2 for each in self.standings]
        return [x * y for x, y in zip(self.opponent_weights, priorities or itertools.repeat(1))]

    def record_results(self, meetings: Iterable[tuple[int, float]]) -> None:
        """Updates `standings` with (pool index, score) pairs, from this environment or a copy."""
        if standings := list(self.standings):
            for index, score in meetings:
                standings[index] += _STANDING_STEP_SIZE * (score - standings[index])
            self.standings = tuple(standings)

    def set_standings(self, standings: Sequence[float]) -> None:
        """Replaces `standings` with saved values, unless those are empty."""
        self.standings = tuple(standings) or self.standings

    def reset(self) -> dm_env.TimeStep:
        self._release_opponents()
        self._rng_state = seeding.derive(self._seed, self._episode)
        self._episode += 1
        self.table.start(self._rng_state)
        seats = self.table.num_seats
        switch = seats > 1 and self._uniform() < self.config.switch_seats
        self.seat = 1 + int(self._uniform() * (seats - 1)) if switch else 0
        self._pool_index = {s: self._draw_opponent() for s in range(seats) if s != self.seat}
        self._fighters = {seat: self.opponents[i].enter() for seat, i in self._pool_index.items()}
        self.outcome, self.illegal_moves, self._retries = None, 0, 0
        self._previous_score = self.table.score(self.seat)
        self._running, self._has_faulty_opponent = True, False
        self._play_others()
        observation = self._observe()
        if not self._acting:
            # The game ended before the caller's first move. Any action then collects the result.
            observation.legal_actions[...] = 1
            observation.terminal[...] = 0
        return dm_env.restart(observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        config = self.config
        if self._acting:
            move = self._moves.read(action)
            if not self._moves.is_legal(move, self._legal):
                if config.illegal == "raise":
                    raise self._illegal_error("the", action, self.table.view(self.seat, 0))
                self.illegal_moves += 1
                self._retries += 1
                if config.illegal == "penalty" and self._retries <= MAX_RETRIES:
                    penalty = np.float32(config.illegal_reward)
                    return dm_env.transition(penalty, self._observe(), np.float32(1))
            self._retries = 0
            self._play(move)
            self._play_others()
        score = self.table.score(self.seat)
        reward, self._previous_score = score - self._previous_score, score
        if self._acting:
            reward += config.step_reward
            return dm_env.transition(np.float32(reward), self._observe(), np.float32(1))
        return self._finish(reward)

    def snapshot(self) -> tuple[Any, ...]:
        """Returns a token with the position and the opponents' memories, for `restore`.

        Attributes are replaced and never mutated, so a shallow copy of them is enough.
        """
        fighters = (*self.opponents, *self._fighters.values())
        stateful = [fighter for fighter in fighters if not fighter.stateless]
        return vars(self).copy(), self.table.snapshot(), self._snapshotter.take(*stateful)

    def restore(self, token: tuple[Any, ...]) -> None:
        attributes, position, memories = token
        self.__dict__.update(attributes)
        self.table.restore(position)
        snapshots.restore(memories)

    def reseed_chance(self, seed: int) -> None:
        """Reseeds the opponents' future moves. A `Simulator` calls this on its copy."""
        self._rng_state = seed

    def view(self, seed: int) -> interfaces.Views:
        """Returns the caller's seat as a fighter would see it."""
        return self.table.view(self.seat, seed)

    def episode(self) -> Any:
        """Returns the game so far, if the table records it."""
        return self.table.episode()

    def close(self) -> None:
        self._release_opponents()
        self.table.close()

    def _release_opponents(self) -> None:
        for fighter in self._fighters.values():
            fighter.leave()

    def render(self) -> str:
        return self.table.render()

    def _next_seed(self) -> int:
        self._rng_state = seeding.derive(self._rng_state, 0)
        return self._rng_state

    def _uniform(self) -> float:
        return (self._next_seed() >> 11) * 2.0**-53

    def _draw_opponent(self) -> int:
        cumulative = list(itertools.accumulate(self.chances()))
        return bisect.bisect(cumulative, self._uniform() * cumulative[-1])

    def _observe(self) -> interfaces.OLT:
        observation = self.table.observe(self.seat)
        self._legal = observation.legal_actions.astype(bool)
        return observation

    def _play(self, move: Any) -> None:
        joint = self._moves.idle(self.table.num_seats)
        for seat in self._acting:
            joint[seat] = move if seat == self.seat else self._opponent_move(seat)
        self.table.play(joint)

    def _play_others(self) -> None:
        """Plays the opponents' moves until the caller is to act or the game is over."""
        while (acting := self.table.acting()) and self.seat not in acting:
            self._acting = acting
            self._play(0)
        self._acting = acting

    def _opponent_move(self, seat: int) -> Any:
        fighter, views = self._fighters[seat], self.table.view(seat, self._next_seed())
        action = fighter.act(views)[0]
        self._has_faulty_opponent |= players.warn_of_fault(fighter)
        move = self._moves.read(action)
        if self.config.illegal == "raise" and not self._moves.is_legal(move, views.legal[0]):
            raise self._illegal_error(f"opponent {fighter.name}'s", action, views)
        return move

    def _illegal_error(self, who: str, action: Any, views: interfaces.Views) -> errors.Error:
        choices, legal_moves = self._moves.describe(views.legal[0]), notation.of(views)
        if self.table.seating.game and isinstance(legal_moves, notation.Listed):
            names = ", ".join(legal_moves.names.values())
            choices += f" ({names})" * (f"[{names}]" != choices)
        return errors.IllegalMoveError(
            f"{who} action {reprlib.repr(action)} is illegal in {self.name}; legal are {choices}"
        )

    def _finish(self, reward: float) -> dm_env.TimeStep:
        """Shows the opponents the game's end, records the results and returns the last step."""
        self._running = False
        for seat, fighter in self._fighters.items():
            fighter.end(self.table.view(seat, self._next_seed()))
        self._release_opponents()
        standings = self.table.standings()
        self.outcome = int(table_lib.outcomes(standings)[self.seat])
        own = standings[self.seat]
        self._has_faulty_opponent |= any(standings[seat] == -np.inf for seat in self._fighters)
        self.meetings = [
            (index, float((own > standings[seat]) + (own == standings[seat]) / 2))
            for seat, index in self._pool_index.items()
        ]
        self.record_results(self.meetings)
        config = self.config
        shaped = (config.loss_reward, config.draw_reward, config.win_reward)[self.outcome + 1]
        reward = reward if shaped is None else shaped
        observation, discount = self._observe(), self.table.discounts()[self.seat]
        if (mask := self.table.last_mask(self.seat)) is not None:
            observation = observation._replace(legal_actions=mask)
        return dm_env.TimeStep(dm_env.StepType.LAST, np.float32(reward), discount, observation)
