"""Moves have names, which can be typed back, and boards have grids."""

import numpy as np
import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.experiments import lib
from mrl.interfaces import notation
from tests import rules


def named(*names, **members):
    """Returns the table of a game whose actions have these names."""
    members |= {"num_actions": len(names), "legal": lambda self, state: range(len(names))}
    members["observe"] = lambda self, state, seat: state
    kind = type("Named", (rules.Nim,), members | {"action_name": lambda _, s, x: names[x]})
    return environments.make(kind(100)).table


def moves_of(table):
    return notation.of(table.view(table.acting()[0], 0))


@pytest.mark.parametrize(
    "name",
    [
        *environments.games.GAMES.summaries,
        "othello",
        "kuhn",
        "pig",
        "planets",
        "openspiel:chess",
        "openspiel:tic_tac_toe",
        "pettingzoo:tictactoe_v3",
    ],
)
def test_every_move_of_a_random_game_is_read_back_from_its_name(example, name):
    if name in ("othello", "kuhn", "pig", "planets"):
        example({"planets": "planet_wars"}.get(name, name))
    table, fighter = environments.make(name).table, agents.fighter("random")
    table.start(3)
    for step in range(12):
        joint = np.zeros((table.num_seats, *table.seating.spec.actions.shape), int)
        for seat in table.acting():
            views = table.view(seat, 100 * step + seat)
            joint[seat], moves = fighter.act(views)[0], notation.of(views)
            text = moves.name(joint[seat])
            assert not text.isdigit()
            np.testing.assert_array_equal(moves.parse(text), joint[seat])
            if isinstance(moves, notation.Listed) and (grid := views.grid(0)):
                clickable = {action for row in grid.cells for x in row for action in x.actions}
                assert clickable >= moves.names.keys()
        table.play(joint)


def test_a_name_is_the_cell_that_the_piece_lands_on(example):
    example("othello")
    for env, name in ("othello", "c2"), ("tictactoe", "c2"), ("pettingzoo:tictactoe_v3", "a3"):
        table = environments.make(env).table
        table.start(0)
        table.play([moves_of(table).parse(name)] * 2)
        grid = table.view(1, 0).grid(0)
        assert (
            grid.cells[grid.row_labels.index(name[1])][grid.column_labels.index(name[0])].seat == 0
        )


@pytest.mark.parametrize(
    ("names", "typed", "action"),
    [
        (("fold", "call"), " CALL ", 1),
        (("fold", "call"), "c", 1),
        (("fold", "call"), "0", 0),
        (("bxc3", "Bxc3"), "Bxc3", 1),
        (("take 1", "take 2"), "take2", 1),
        (("1", "2", "3"), "2", 1),
        (("1", "2", "3"), "#2", 2),
        (("draw", "draw", ""), "draw #1", 1),
        (("two\nlines", ""), "two lines", 0),
    ],
)
def test_a_typed_move_is_understood(names, typed, action):
    assert moves_of(named(*names)).parse(typed) == action


@pytest.mark.parametrize(
    ("names", "typed", "message"),
    [
        (("fold", "call", "raise"), "rase", r"Did you mean raise\? The legal ones are fold, call"),
        (("check", "call"), "c", "The legal ones are check, call"),
        (("bxc3", "Bxc3"), "BXC3", "not a legal move"),
        (("1", "2", "3"), "0", "The legal ones are 1, 2, 3"),
        (("a10", "b2"), "a1", "Did you mean a10"),
        (("fold", "call"), "", "not a legal move"),
        (("fold", "call"), "9" * 5000, "not a legal move"),
        ([f"card {n}" for n in range(10, 90)], "cart 57", "Did you mean card 57 or"),
    ],
)
def test_any_other_text_gets_the_nearest_legal_moves(names, typed, message):
    with pytest.raises(mrl.IllegalMoveError, match=message) as caught:
        moves_of(named(*names)).parse(typed)
    assert len(str(caught.value)) < 250


def test_orders_to_units_are_checked_one_by_one():
    table = environments.make("halite").table
    moves = moves_of(table)
    assert table.game.action_to_kaggle(table.states[0], 0, moves.parse("0-1 e")) == {"0-1": "EAST"}
    assert not moves.parse("").any() and not moves.parse("No orders").any()
    for typed, message in ("0-2 EAST", "ones are 0-1"), ("0-1 EST", "Did you mean (EAST|WEST)"):
        with pytest.raises(mrl.IllegalMoveError, match=message):
            moves.parse(typed)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ([["a"]], "must return an interfaces.Grid"),
        (interfaces.Grid([["a"], ["b", "c"]]), "rows of one length"),
        (interfaces.Grid([]), "rows of one length"),
        (interfaces.Grid([[1]]), "Cells and strings"),
        (interfaces.Grid([[interfaces.Cell(seat=2)]]), "seat must be between 0 and 1"),
        (interfaces.Grid([[interfaces.Cell(actions=1)]]), "actions are a list"),
        (interfaces.Grid([[interfaces.Cell(shade=np.nan)]]), "shade must be"),
        (interfaces.Grid([["a"]], "ab"), "a label for every column"),
    ],
)
def test_mrl_check_finds_a_malformed_grid(grid, message):
    environments.register("drawn")(type("Drawn", (rules.Nim,), {"grid_view": lambda *_: grid}))
    assert any(message in fault for fault in lib.check("drawn"))


def test_rules_with_a_grid_and_no_render_are_printed_as_their_grid():
    cells = [[interfaces.Cell(seat=0), "10"], ["", interfaces.Cell(seat=1)]]
    table = named(
        "a", grid_view=lambda *_: interfaces.Grid(cells, "ab", [1, 2], "pot 3"), hides=False
    )
    assert table.render() == "1  X 10\n2  .  O\n   a  b\npot 3"


def test_a_fault_in_the_rules_names_the_moves_that_led_to_it():
    def scores(self, state):
        return [1 / (state[0] - 95), 0]

    table = named("one", "two", "three", scores=scores, max_moves=1)
    table.game.max_moves = 9  # The first check of the rules would have met the fault.
    table.play([1, 0])
    with pytest.raises(mrl.RulesError, match=r"after the moves \[1, 2\] \(two, three\)"):
        table.play([0, 2])
