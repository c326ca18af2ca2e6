"""The fleet of Halite's feature set `targets`, checked against the game's own rules."""

import numpy as np
import pytest

from mrl import agents, environments, interfaces
from mrl.environments import native
from mrl.environments.games.halite import rewards, rules, targets

CROWDED = {"size": 13, "episodeSteps": 100, "spawnCost": 50, "convertCost": 80}


def survey_of(game, states):
    seen = interfaces.OLT(game.observe(states, 0), game.legal(states, 0), None)
    return game.units.feature_sets["targets"].survey(seen)


def play(game, seed, choose):
    """Yields each step of a game against `miner`, as the states, surveys and orders around it."""
    fleet, states = game.units.feature_sets["targets"], game.start([seed])
    seats, miner = np.arange(game.num_seats), agents.fighter("miner")
    while game.acting(states)[0, 0]:
        copies, earlier = states.take(0 * seats), game.copy(states)
        joint = miner.act(native.GameViews(native.seating(game), copies, seats, 0 * seats))
        before = survey_of(game, states)
        orders = choose(before, fleet.orders(before, joint[:1]))
        joint[0] = fleet.action(before, orders)[0]
        game.step(states, joint[None])
        yield earlier[0], before, orders, states[0], survey_of(game, states)


def ships_of(state):
    """Returns the ids of seat 0's ships by their cells."""
    own = np.flatnonzero(state["ship_owner"][: state["ships"]] == 0)
    return dict(zip(state["ship_cell"][own].tolist(), state["ship_id"][own].tolist()))


def position(own, others, step=200, halite=None, bank=0):
    """Returns a game of size 9 and a survey. The seat's shipyard is on cell 0."""
    game = environments.game("halite", size=9, players=2)
    ships = [{f"{n}-{i}": list(x) for i, x in enumerate(xs)} for n, xs in ((1, own), (2, others))]
    players = [[bank, {"3-1": 0}, ships[0]], [0, {}, ships[1]]]
    board = [(halite or {}).get(cell, 0) for cell in range(81)]
    return game, game.from_kaggle({"step": step, "halite": board, "players": players})


def outcome(game, states, orders):
    """Plays the game's `orders` by cell, and returns each ship's reward in halite, by its cell."""
    fleet, before = game.units.feature_sets["targets"], survey_of(game, states)
    joint = np.zeros((1, 2, 2, 81), int)
    joint[0, 0, rules.SHIPS, list(orders)] = list(orders.values())
    game.step(states, joint := joint.reshape(1, 2, 2, 9, 9))
    given = fleet.orders(before, joint[:, 0])
    _, paid = fleet.credit(before, given, survey_of(game, states), np.zeros(1, bool), None)
    ships = before.bodies.alive[0] & (fleet.roles == rules.SHIPS)
    return dict(zip(before.cells[0, ships].tolist(), 500 * paid[0, ships]))


@pytest.mark.parametrize("seed", range(2))
def test_alone_every_order_takes_effect_and_no_ship_sinks(seed):
    game, rng = environments.game("halite", players=1, **CROWDED), np.random.default_rng(seed)
    fleet, most = game.units.feature_sets["targets"], 0

    def at_random(survey, _):
        masks = survey.bodies.legal_actions
        return fleet.reconcile(survey, (rng.random(masks.shape) * masks).argmax(2))

    for earlier, before, orders, state, after in play(game, seed, at_random):
        if before.left[0] <= 4:  # On the last moves all may dock at once.
            break
        conversions = np.sum(orders[0, : fleet.ships] == rules.CONVERT)
        assert state["yards"] == earlier["yards"] + conversions
        assert state["ships"] == earlier["ships"] + orders[0, fleet.ships :].sum() - conversions
        (parents,), _ = fleet.credit(before, orders, after, np.zeros(1, bool), None)
        for slot in np.flatnonzero(after.bodies.alive[0, : fleet.ships]):
            ship, origin = ships_of(state)[after.cells[0, slot]], before.cells[0, parents[slot]]
            is_old = parents[slot] < fleet.ships
            assert ship == ships_of(earlier)[origin] if is_old else after.cells[0, slot] == origin
        most = max(most, state["ships"])
    assert most == fleet.ships and state["yards"] > 2


def test_where_only_halite_has_a_price_the_rewards_add_up_to_the_bank():
    game = environments.game("halite", players=2, size=11, episodeSteps=150)
    fleet, earned, sunk = game.units.feature_sets["targets"], 0.0, 0
    fleet.prices = rewards.Prices(ship=0.0, yard=0.0, toll=0.0, bounty=0.0)
    for earlier, before, orders, state, after in play(game, 1, lambda _, taught: taught):
        earned += fleet.credit(before, orders, after, before.left == 1, None)[1].sum()
        sunk += len({*ships_of(earlier).values()} - {*ships_of(state).values()})
        if before.left[0] == 5:  # Later, docking ships are paid even if they tie and sink.
            cargo = 500 * after.cargo.sum()
            wealth = state["banks"][0] + fleet.prices.cargo * cargo
            break
    del fleet.prices
    assert sunk > 1 and 5000 + 500 * earned == pytest.approx(wealth, abs=1)


def test_a_ship_pays_for_sinking_and_hunters_share_a_capture():
    game, states = position([(30, 0), (33, 0), (60, 100), (76, 0)], [(31, 100), (61, 0)])
    paid = outcome(game, states, {30: rules.EAST, 60: rules.EAST})
    assert paid == pytest.approx({30: 130, 33: 130, 60: -560, 76: 0}, abs=0.01)


@pytest.mark.parametrize(("step", "near"), [(200, -25), (380, 15)])
def test_mining_an_unripe_cell_by_a_shipyard_costs_more_than_it_pays(step, near):
    game, states = position([(1, 0), (40, 0)], [(60, 0)], step, halite={1: 100, 40: 100})
    assert outcome(game, states, {}) == pytest.approx({1: near, 40: 15}, abs=0.5)


def test_of_two_ships_that_choose_one_cell_the_one_with_a_safe_move_gives_way():
    hunters = [(cell, 0) for cell in (21, 29, 39)]  # Around the laden ship on cell 30.
    game, states = position([(30, 100), (32, 0)], hunters)
    fleet, survey = game.units.feature_sets["targets"], survey_of(game, states)
    wish = np.zeros((1, 2, 81), int)
    wish[0, 0, [30, 32]] = rules.EAST, rules.WEST
    given = fleet.action(survey, fleet.reconcile(survey, fleet.orders(survey, wish)))
    assert given.ravel()[30] == rules.EAST and given.ravel()[32] != rules.WEST


def test_two_ships_are_offered_different_cells():
    game, states = position([(39, 0), (42, 0)], [(76, 0)], 20, halite={40: 400, 44: 200})
    survey = survey_of(game, states)
    moves = survey.bodies.observation[0, :2, : 5 * targets.PER_MOVE].reshape(2, 5, -1)
    best = moves[..., targets.TO_MINE].argmax(1)
    assert survey.compass[0, [0, 1], best].tolist() == [rules.EAST, rules.EAST]


@pytest.mark.parametrize("turn", [np.transpose, np.flipud, lambda x: np.roll(x, (3, 5), (0, 1))])
def test_a_ship_sees_the_same_when_the_board_is_mirrored_or_shifted(turn):
    game, states = position([(21, 40)], [(23, 0), (31, 90)], halite={40: 400, 12: 90})
    planes, masks = game.observe(states, 0), game.legal(states, 0)
    cells = turn(np.arange(81).reshape(9, 9))
    turned = planes.reshape(1, 81, -1)[:, cells], masks.reshape(1, 2, 81, -1)[:, :, cells], None
    seen = game.units.feature_sets["targets"].survey(interfaces.OLT(*turned)).bodies.observation
    np.testing.assert_allclose(seen[0, 0], survey_of(game, states).bodies.observation[0, 0], 1e-5)


@pytest.mark.parametrize("config", [{"size": 2, "players": 1}, {"size": 3, "spawnCost": 0}])
def test_tiny_boards_give_finite_features(config):
    game = environments.game("halite", episodeSteps=30, moveCost=0.1, **config)
    fleet = game.units.feature_sets["targets"]
    for _, before, orders, _, after in play(game, 0, fleet.reconcile):
        paid = fleet.credit(before, orders, after, before.left == 1, None)[1]
        assert np.isfinite(after.bodies.observation).all() and np.isfinite(paid).all()
