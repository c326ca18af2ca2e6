"""Presents a seat's ships and shipyards as bodies, each with an observation and a reward.

Each method handles a batch of K seats, and each seat has N slots for its units.
"""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mrl.environments.games.halite import collisions, rewards, rules, slots, surroundings, targets
from mrl.interfaces import bodies

if TYPE_CHECKING:
    from mrl import interfaces
    from mrl.environments.games import halite


class Survey(NamedTuple):
    """K fleets at one step. Ships' slots come before shipyards', and an empty slot holds zeros.

    Attributes:
        bodies: The observation and legal orders of each slot, and whether it holds a unit.
        cells: The cell of each unit, [K, N].
        cargo: The halite that each unit carries, in units of 500, [K, N].
    """

    bodies: bodies.Bodies
    cells: np.ndarray
    cargo: np.ndarray


class TargetSurvey(NamedTuple):
    """K fleets at one step, as `TargetFleet` sees them. The first three fields are `Survey`'s.

    Attributes:
        halite: The halite on each unit's cell, [K, N].
        way_home: The distance from each unit to the fleet's nearest shipyard, [K, N].
        compass: The game's order that each of a unit's orders stands for, [K, N, ORDERS].
        reluctance: The cost of each of a ship's moves if it has to give way, [K, N, 5].
        left: The number of steps that remain, [K].
        bank: The seat's halite, [K].
    """

    bodies: bodies.Bodies
    cells: np.ndarray
    cargo: np.ndarray
    halite: np.ndarray
    way_home: np.ndarray
    compass: np.ndarray
    reluctance: np.ndarray
    left: np.ndarray
    bank: np.ndarray


class Terms(NamedTuple):
    """The settings of a game, in a form that kernels can take. Amounts are in halite."""

    side: int
    max_moves: int
    spawn_cost: float
    convert_cost: float
    collect_rate: float
    max_halite: float


class Fleet:
    """Converts between Halite's seats and their units, with the features `default` or `bearings`.

    Three restrictions are added to the game's rules. A fleet has at most 20 ships and 3 shipyards.
    If it has no shipyard, the ship with the most cargo must convert. An order that would put two of
    the fleet's ships on one cell is dropped.

    A ship is rewarded for the halite that it mines and banks, and a unit pays for its conversion or
    spawn, so over a game the rewards add up to the change in the bank.
    """

    ships = surroundings.SHIPS
    roles = np.repeat([rules.SHIPS, rules.YARDS], [ships, surroundings.YARDS])
    are_pooled = False
    num_actions = rules.ORDERS

    def __init__(self, config: "halite.HaliteConfig", has_bearings: bool = False):
        """Describes the units of a game.

        Args:
            config: The game's settings.
            has_bearings: Whether a unit observes its own cell and the features of `bearings`, in
                place of a window of the board.
        """
        self._config, self._has_bearings = config, has_bearings
        self.size, self._side = surroundings.size(has_bearings), config.size
        amounts = config.spawnCost, config.convertCost, config.collectRate, config.maxCellHalite
        self._terms = Terms(config.size, config.episodeSteps - 1, *map(float, amounts))

    @functools.cached_property
    def feature_sets(self) -> dict[str, "Fleet"]:
        """The fleets by the name of their feature set."""
        config = self._config
        return {"default": self, "bearings": Fleet(config, True), "targets": TargetFleet(config)}

    def survey(self, observation: "interfaces.OLT") -> Any:
        """Returns the units in K seats' observations, whose arrays have the leading axis K."""
        boards, survey = self._find_units(observation)
        surroundings.describe(boards, survey, self._side, self._terms.max_moves, self._has_bearings)
        return survey

    def reconcile(self, survey: Any, orders: np.ndarray) -> np.ndarray:
        """Returns the units' orders, [K, N], changed as the fleet's restrictions require."""
        orders = np.where(survey.bodies.alive, orders, 0).astype(np.int64)
        collisions.drop_orders(survey.cells, survey.bodies.alive, self.ships, self._side, orders)
        return orders

    def action(self, survey: Any, orders: np.ndarray) -> np.ndarray:
        """Returns the seats' actions, grids [K, 2, size, size], for the units' orders [K, N]."""
        grids = np.zeros((len(orders), 2, self._side**2), np.int32)
        seats, units = alive = np.nonzero(survey.bodies.alive)
        in_game = self._in_game(survey, orders)
        grids[seats, self.roles[units], survey.cells[alive]] = in_game[alive]
        return grids.reshape(len(orders), 2, self._side, self._side)

    def orders(self, survey: Any, action: np.ndarray) -> np.ndarray:
        """Returns the units' orders, [K, N], in K actions. A shipyard's order is SPAWN or 0."""
        grids = np.reshape(action, (len(action), 2, self._side**2))
        orders = grids[np.arange(len(grids))[:, None], self.roles, survey.cells]
        is_order = (self.roles == rules.SHIPS) | (orders == rules.SPAWN)
        return np.where(survey.bodies.alive & is_order, orders, 0)

    def credit(
        self, before: Any, orders: np.ndarray, after: Any, is_last: np.ndarray, reward: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Links the slots of two consecutive steps, and assigns the step's rewards to the units.

        A unit is the parent of the units that it creates, so its return includes theirs.

        Args:
            before: The survey of the fleets before the step.
            orders: The orders that were played, [K, N].
            after: The survey after the step, and before any reset.
            is_last: Whether each game has ended, which makes unbanked cargo worthless, [K].
            reward: Each seat's reward, [K], which is not needed here.

        Returns:
            For each slot of `after`, the slot in `before` of the same unit or its creator, or -1;
            and the reward of each slot of `before`. Both have shape [K, N].
        """
        orders = self._in_game(before, np.asarray(orders, np.int64))
        parents, earned = np.full(orders.shape, -1), np.zeros(orders.shape, np.float32)
        slots.link(before, orders, after, self.ships, self._side, parents)
        self._pay((before, orders, after, parents, np.asarray(is_last, bool), self.ships), earned)
        return parents, earned

    def _find_units(self, observation: "interfaces.OLT") -> tuple[np.ndarray, Survey]:
        """Returns the boards [K, cells, PLANES], and a survey whose observations are zeros."""
        shape, area = (len(observation.observation), len(self.roles)), self._side**2
        boards, legal = (np.ascontiguousarray(part, np.float32) for part in observation[:2])
        boards = boards.reshape(shape[0], area, rules.PLANES)
        rows, masks = (np.zeros((*shape, x), np.float32) for x in (self.size, self.num_actions))
        units = bodies.Bodies(rows, masks, np.zeros(shape, bool))
        survey = Survey(units, np.zeros(shape, np.int64), np.zeros(shape, np.float32))
        slots.fill(boards, legal.reshape(shape[0], 2, area, rules.ORDERS), self.ships, survey)
        return boards, survey

    def _in_game(self, survey: Any, orders: np.ndarray) -> np.ndarray:
        """Returns the units' orders as the game numbers them."""
        return orders

    def _pay(self, step: tuple[Any, ...], out: np.ndarray) -> None:
        rewards.pay_halite(*step, self._terms.spawn_cost / 500, self._terms.convert_cost / 500, out)


class TargetFleet(Fleet):
    """The fleet of the feature set `targets`, which is made to be improved by PPO.

    It has at most 32 ships. A ship may build a shipyard 5 or more cells from the others, up to one
    for every 6 ships beyond the first and 5 in all, or may convert to save a large cargo. If the
    fleet has no shipyard, the ship with the most cargo must convert. Where ships would collide,
    those give way that have the safest other move.

    A ship's orders 1 to 4 are directions relative to its way home; see `targets.turn_compass`. A
    unit is rewarded for the change that it makes to the fleet's wealth, which `prices` define.
    """

    ships = targets.SHIPS
    roles = np.repeat([rules.SHIPS, rules.YARDS], [ships, targets.YARDS])
    prices = rewards.Prices()

    def __init__(self, config: "halite.HaliteConfig"):
        super().__init__(config)
        self.size = targets.SIZE

    def survey(self, observation: "interfaces.OLT") -> TargetSurvey:
        boards, found = self._find_units(observation)
        shape = found.cells.shape
        survey = TargetSurvey(
            *found,
            halite=np.zeros(shape, np.float32),
            way_home=np.zeros(shape, np.float32),
            compass=np.zeros((*shape, rules.ORDERS), np.int64),
            reluctance=np.zeros((*shape, targets.MOVES), np.float32),
            left=np.zeros(len(boards), np.int64),
            bank=np.zeros(len(boards)),
        )
        targets.describe(boards, survey, self._terms)
        return survey

    def reconcile(self, survey: TargetSurvey, orders: np.ndarray) -> np.ndarray:
        orders = np.where(survey.bodies.alive, orders, 0).astype(np.int64)
        collisions.give_way(survey, self.ships, self._terms, orders)
        return orders

    def orders(self, survey: TargetSurvey, action: np.ndarray) -> np.ndarray:
        return (survey.compass == super().orders(survey, action)[..., None]).argmax(2)

    def _in_game(self, survey: TargetSurvey, orders: np.ndarray) -> np.ndarray:
        return np.take_along_axis(survey.compass, orders[..., None], 2)[..., 0]

    def _pay(self, step: tuple[Any, ...], out: np.ndarray) -> None:
        rewards.pay_wealth(*step, self._terms, self.prices, out)
