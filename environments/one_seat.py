"""The view of a table in which the caller has one seat and fighters play the rest."""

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
from mrl.fighters import players
from mrl.interfaces import moves
from mrl.interfaces import table as table_lib
from mrl.models import snapshots

MAX_RETRIES = 10  # Penalised moves in a row before a forfeit, so that every episode ends.
_STANDING_RATE = 0.02  # How far one meeting moves a standing.
_LEAST_PREFERENCE = 0.05  # An opponent that is never met again would be forgotten.


@dataclasses.dataclass(frozen=True)
class SeatConfig(settings.Settings):
    """How the caller is seated and paid.

    Attributes:
        switch_seats: the probability of a seat other than the first.
        opponent_weights: how often each fighter of the pool is drawn; by default equally often.
        step_reward: added to every move that does not end the game.
        win_reward, draw_reward, loss_reward: replace the last move's reward.
        illegal: what an illegal move does. `raise` leaves the position as it was, `forfeit` loses
            the game, and `penalty` pays `illegal_reward` and asks again.
        prefer_losses: whether an opponent is drawn the more often, the worse the caller has lately
            done against it.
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


class OneSeat(dm_env.Environment):
    """A step is the caller's move and all that follows until its next one.

    Attributes:
        opponents, opponent_weights: the pool, and how often each of it is drawn.
        seat: the caller's seat in this episode.
        outcome: 1, 0 or -1 for a win, draw or loss, once the episode has ended.
        has_winner: whether there are other seats to win against.
        illegal_moves: how many the caller has made in this episode.
        meetings: once it has ended, each other seat's place in the pool, and the caller's point
            against it: 1 for finishing above it, and a half for a tie.
        standings: with `prefer_losses`, the running mean of those points for each of the pool.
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
        self._config = config
        self._seed = seed
        self._episode = first_episode
        self._moves = moves.of(table.seating)
        self._snapshotter = snapshots.Snapshotter()
        self._running = False
        self._seated: dict[int, interfaces.Fighter] = {}
        self.seat = 0
        self.outcome: int | None = None
        self.illegal_moves = 0
        self._has_faulty_opponent = False

    @property
    def is_plain(self) -> bool:
        """Whether it is a native game from its own start, with its own rewards."""
        config = self._config
        shaped = {config.win_reward, config.draw_reward, config.loss_reward} != {None}
        return self.table.batches and not shaped and not config.step_reward

    @property
    def counts(self) -> dict[str, int]:
        """The episode's goals, and `opponent_faults` if an opponent has failed or forfeited."""
        counts = {"opponent_faults": 1} if self._has_faulty_opponent else {}
        if (goals := self.table.goals()) is not None:
            own = int(goals[self.seat])
            counts |= {"goals": own, "conceded": int(goals.sum()) - own}
        return counts

    def chances(self) -> Sequence[float]:
        """Returns how often each of the pool is now drawn, in proportion (Vinyals et al. 2019)."""
        preferences = [_LEAST_PREFERENCE + (1 - each) ** 2 for each in self.standings]
        return [x * y for x, y in zip(self.opponent_weights, preferences or itertools.repeat(1))]

    def count_meetings(self, meetings: Iterable[tuple[int, float]]) -> None:
        """Takes games into the `standings`; also those that were played elsewhere."""
        if standings := list(self.standings):
            for place, point in meetings:
                standings[place] += _STANDING_RATE * (point - standings[place])
            self.standings = tuple(standings)

    def set_standings(self, standings: Sequence[float]) -> None:
        self.standings = tuple(standings) or self.standings

    def reset(self) -> dm_env.TimeStep:
        self._unseat()
        self._chance = seeding.derive(self._seed, self._episode)
        self._episode += 1
        self.table.start(self._chance)
        seats = self.table.num_seats
        switch = seats > 1 and self._uniform() < self._config.switch_seats
        self.seat = 1 + int(self._uniform() * (seats - 1)) if switch else 0
        self._drawn = {seat: self._draw_opponent() for seat in range(seats) if seat != self.seat}
        self._seated = {seat: self.opponents[at].enter() for seat, at in self._drawn.items()}
        self.outcome, self.illegal_moves, self._retries = None, 0, 0
        self._paid = float(self.table.scores()[self.seat])
        self._running, self._has_faulty_opponent = True, False
        self._play_others()
        observation = self._observe()
        if not self._acting:  # Over before the caller's first move: any move collects the result.
            observation.legal_actions[...] = 1
            observation.terminal[...] = 0
        return dm_env.restart(observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._running:
            return self.reset()
        config = self._config
        if self._acting:
            move = self._moves.read(action)
            if not self._moves.is_legal(move, self._legal):
                if config.illegal == "raise":
                    raise self._illegal("the", action, self._legal)
                self.illegal_moves += 1
                self._retries += 1
                if config.illegal == "penalty" and self._retries <= MAX_RETRIES:
                    penalty = np.float32(config.illegal_reward)
                    return dm_env.transition(penalty, self._observe(), np.float32(1))
            self._retries = 0
            self._play(move)
            self._play_others()
        score = float(self.table.scores()[self.seat])
        reward, self._paid = score - self._paid, score
        if self._acting:
            reward += config.step_reward
            return dm_env.transition(np.float32(reward), self._observe(), np.float32(1))
        return self._finish(reward)

    def snapshot(self) -> Any:
        """Attributes are only ever replaced, so a shallow copy of them will do."""
        fighters = (*self.opponents, *self._seated.values())
        remembering = [fighter for fighter in fighters if not fighter.stateless]
        return vars(self).copy(), self.table.snapshot(), self._snapshotter.take(*remembering)

    def restore(self, token: Any) -> None:
        attributes, position, memories = token
        self.__dict__.update(attributes)
        self.table.restore(position)
        snapshots.restore(memories)

    def reseed_chance(self, seed: int) -> None:
        """Gives the opponents other seeds. A `Simulator` calls it on its copy."""
        self._chance = seed

    def view(self, seed: int) -> interfaces.Views:
        """Returns the caller's seat as a fighter would see it."""
        return self.table.view(self.seat, seed)

    def episode(self) -> Any:
        """Returns the game so far, if the table records it."""
        return self.table.episode()

    def close(self) -> None:
        self._unseat()
        self.table.close()

    def _unseat(self) -> None:
        for fighter in self._seated.values():
            fighter.leave()

    def render(self) -> str:
        return self.table.render()

    def observation_spec(self) -> Any:
        return self.table.seating.spec.observations

    def action_spec(self) -> Any:
        return self.table.seating.spec.actions

    def reward_spec(self) -> Any:
        return self.table.seating.spec.rewards

    def discount_spec(self) -> Any:
        return self.table.seating.spec.discounts

    def _next_seed(self) -> int:
        self._chance = seeding.derive(self._chance, 0)
        return self._chance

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
            joint[seat] = move if seat == self.seat else self._ask(seat)
        self.table.play(joint)

    def _play_others(self) -> None:
        """Plays on until the caller is to act or the game is over."""
        while (acting := self.table.acting()) and self.seat not in acting:
            self._acting = acting
            self._play(0)
        self._acting = acting

    def _ask(self, seat: int) -> Any:
        fighter, views = self._seated[seat], self.table.view(seat, self._next_seed())
        action = fighter.act(views)[0]
        self._has_faulty_opponent |= players.warn_of_fault(fighter)
        move = self._moves.read(action)
        if self._config.illegal == "raise" and not self._moves.is_legal(move, views.legal[0]):
            raise self._illegal(f"opponent {fighter.name}'s", action, views.legal[0])
        return move

    def _illegal(self, who: str, action: Any, legal: np.ndarray) -> errors.IllegalMoveError:
        choices = self._moves.describe(legal)
        return errors.IllegalMoveError(
            f"{who} action {reprlib.repr(action)} is illegal in {self.name}; legal are {choices}"
        )

    def _finish(self, reward: float) -> dm_env.TimeStep:
        self._running = False
        for seat, fighter in self._seated.items():
            fighter.end(self.table.view(seat, self._next_seed()))
        self._unseat()
        standings = self.table.standings()
        self.outcome = int(table_lib.outcomes(standings)[self.seat])
        own = standings[self.seat]
        self._has_faulty_opponent |= any(standings[seat] == -np.inf for seat in self._seated)
        self.meetings = [
            (place, float((own > standings[seat]) + (own == standings[seat]) / 2))
            for seat, place in self._drawn.items()
        ]
        self.count_meetings(self.meetings)
        config = self._config
        shaped = (config.loss_reward, config.draw_reward, config.win_reward)[self.outcome + 1]
        reward = reward if shaped is None else shaped
        observation, discount = self._observe(), self.table.discounts()[self.seat]
        if (mask := self.table.last_mask(self.seat)) is not None:
            observation = observation._replace(legal_actions=mask)
        return dm_env.TimeStep(dm_env.StepType.LAST, np.float32(reward), discount, observation)
