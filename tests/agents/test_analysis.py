"""Analyses and reviews agree with minimax, with closed forms, and with what a seat can know."""

import functools
import json

import numpy as np
import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.experiments import lib
from tests import card_games, rules

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
RESULTS = {"win": 1, "draw": 0, "loss": -1}


@functools.cache
def minimax(moves):
    """Returns the result of tic-tac-toe for the seat that has just moved."""
    own = set(moves[(len(moves) - 1) % 2 :: 2])
    if any(own >= set(line) for line in LINES):
        return 1
    return -max((minimax((*moves, x)) for x in range(9) if x not in moves), default=0)


def is_over(moves):
    return len(moves) == 9 or any(set(moves[n::2]) >= set(x) for x in LINES for n in (0, 1))


def random_game(seed):
    moves = tuple(np.random.default_rng(seed).permutation(9).tolist())
    return next(moves[:count] for count in range(10) if is_over(moves[:count]))


def recorded(env, moves, seed=0, **config):
    table = environments.make(env, record=True, **config).table
    table.start(seed)
    for move in moves:
        table.play([move] * table.num_seats if np.isscalar(move) else move)
    return table.episode()


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """A run of AlphaZero, whose search has foresight and so skips forced moves."""
    settings = {"games_per_batch": 2, "batches": 1, "test_simulations": 0, "challenge_games": 1}
    folder, quick = tmp_path_factory.mktemp("run"), {"eval_episodes": 1, "jobs": 1}
    lib.train(folder, "tictactoe", "alphazero", agent_config=settings, num_steps=1, **quick)
    return f"{folder}:simulations=3000"


@pytest.mark.parametrize(
    "fighter",
    ["mcts:simulations=5000", "negamax:depth=9", pytest.param("untrained", marks=pytest.mark.long)],
)
def test_proven_results_and_their_lines_are_those_of_minimax(request, fighter):
    fighter = agents.fighter(
        request.getfixturevalue(fighter) if fighter == "untrained" else fighter
    )
    for seed in range(12):
        before = random_game(seed)[: 2 + seed % 3]
        found = lib.analyse("tictactoe", fighter, before)
        assert sorted(x.action for x in found.moves) == sorted({*range(9)} - {*before})
        assert round(found.value) == minimax((*before, found.moves[0].action)) == -minimax(before)
        for move in found.moves:
            result, line = minimax((*before, move.action)), (*before, *move.line)
            assert abs(move.value - result) < 0.2 and RESULTS[move.proven or "draw"] == result
            assert len(set(line)) == len(line) and move.line_names[0] == move.name
            if result:
                assert is_over(line) and len(move.line) == move.plies
                assert len(move.line) % 2 == (result > 0)


@pytest.mark.long
def test_the_prior_is_the_network_s_and_the_visits_are_the_search_s(untrained):
    folder = untrained.rpartition(":")[0]
    found = lib.analyse("tictactoe", f"{folder}:simulations=50", "b2")
    states = (game := environments.game("tictactoe")).start(0)
    game.step(states, [[4, 0]])
    policy = agents.load(folder).predict(states).probabilities[0]
    assert [x.prior for x in found.moves] == pytest.approx([policy[x.action] for x in found.moves])
    assert sum(x.visits for x in found.moves) == 50 and found.seat == 1
    assert sum(x.probability for x in found.moves) == pytest.approx(1)
    alone = lib.analyse("tictactoe", f"{folder}:simulations=0")
    assert {(x.value, x.visits) for x in alone.moves} == {(None, None)}
    assert alone.value == pytest.approx(agents.load(folder).predict(game.start(0)).values[0])


@pytest.mark.long
def test_a_review_marks_exactly_the_moves_that_change_the_result(untrained):
    for seed in range(8):
        moves = random_game(seed)
        grades = lib.review(recorded("tictactoe", moves), untrained)
        assert [(x.step, x.seat, x.played) for x in grades] == [
            (n, n % 2, move) for n, move in enumerate(moves)
        ]
        for grade in grades[2:]:
            before = moves[: grade.step]
            loss = -minimax(before) - minimax((*before, grade.played))
            assert abs(grade.loss - loss) < 0.2 and bool(grade.mark) == (loss > 0)
            assert minimax((*before, grade.best)) == -minimax(before)


@pytest.mark.long
def test_a_policy_without_values_of_moves_guides_the_review_s_search(untrained):
    grades = lib.review(recorded("tictactoe", [0, 4, 1, 3, 2]), untrained.replace("3000", "0"))
    assert [round(grade.loss) for grade in grades[2:]] == [0, 1, 0] and grades[3].best == 2


def test_a_position_may_be_the_user_s_own_state():
    environments.register("nim")(type("Nim", (rules.Nim,), {"hides": False}))
    for stones in 5, 6, 7:
        found = lib.analyse("nim", "mcts", state=(stones, 1))
        assert (found.seat, found.moves[0].action) == (1, stones % 4 - 1)
        assert lib.move("nim", "mcts", [0], state=(stones + 1, 0)) == stones % 4 - 1
    board = [0] * 35 + [1, 1, 1, 0, 0, 2, 2]
    board[34] = 2
    assert lib.move("connectx", "negamax", state={"board": board, "mark": 1}) == 3
    spiel = environments.game("openspiel:tic_tac_toe").start(0)["position"][0].state
    found = lib.analyse("openspiel:tic_tac_toe", "mcts", "o(1,1),x(0,1)", state=spiel.child(0))
    assert found.moves[0].name == "o(0,2)"


def test_a_mixed_strategy_stays_mixed_from_call_to_call():
    assert len({lib.move("rps", "random") for _ in range(40)}) == 3


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("connectx", {"moves": "d,d,h"}, "move 3: 'h' is not a legal move"),
        ("connectx", {"moves": [3] * 7}, "move 7: 3 is not legal"),
        ("connectx", {"moves": "a,b,a,b,a,b,a"}, "the game is over in this position"),
        ("connectx", {"moves": "a,b,a,b,a,b,a,b"}, "over after 7 of these moves"),
        ("connectx", {"moves": "a", "seat": 0}, "seat 0 is not to act"),
        ("connectx", {"state": 3}, "one of its own records, or Kaggle's observation"),
        ("openspiel:chess", {"state": "8/8"}, "'8/8' is not a state of openspiel:chess"),
        ("rps", {"moves": "rock"}, "give a move for seat 1"),
        ("bsuite:catch/0", {"state": [0]}, "takes no state"),
    ],
)
def test_a_bad_position_is_refused(env, arguments, message):
    with pytest.raises(mrl.UsageError, match=message):
        lib.analyse(env, "random", **arguments)


@pytest.mark.long
def test_a_move_that_the_search_never_tries_still_gets_its_value():
    position = {"geese": [[0, 1, 2], [10, 21, 32, 43]], "food": [60, 61], "index": 0, "step": 5}
    found = lib.analyse(
        "hungry_geese", "mcts:simulations=100", state=position, env_config={"players": 2}
    )
    west = found.moves[-1]  # It runs into the other goose's neck.
    assert (west.name, west.visits) == ("WEST", 0) and west.value < -0.5 < found.moves[0].value


def test_a_table_has_kuhn_poker_s_closed_form_values(example, tmp_path):
    example("kuhn")
    lib.train(tmp_path, "kuhn", "cfr", goal_nash_conv=2e-4, eval_every=2000, eval_episodes=2)

    def values(card, bets):
        cards = (card, (card + 1) % 3)[:: -1 if len(bets) % 2 else 1]
        found = lib.analyse("kuhn", tmp_path, state=(cards, bets))
        return [move.value for move in sorted(found.moves)]

    assert values(0, (1,)) == pytest.approx([-1, -2])  # Calling with the jack always loses.
    assert values(2, (1,)) == pytest.approx([-1, 2])
    assert values(1, (1,)) == pytest.approx([-1, -1], abs=0.02)  # A quarter of the bets are bluffs.
    assert values(0, ()) == pytest.approx([-1, -1], abs=0.01)
    table = environments.make("kuhn").table
    for seed in range(12):  # Calling with the queen is no mistake, whichever card it meets.
        table.start(seed)
        card = table.states["position"][0].state[0][1]
        call = lib.review(recorded("kuhn", [1, 1], seed), tmp_path)[1]
        assert call.loss == pytest.approx(float(card == 0), abs=0.02) and bool(call.mark) == (
            card == 0
        )


def test_a_table_with_a_memory_follows_the_seat_s_earlier_turns(tmp_path):
    environments.register("glimpse")(card_games.Glimpse)
    lib.train(tmp_path, "glimpse", "cfr", num_steps=200, eval_episodes=2)
    assert not agents.fighter(tmp_path).stateless
    results = lib.battle("glimpse", [tmp_path] * 2, 10, out_dir=tmp_path / "b")
    for number in range(results.games):
        grades = lib.review(tmp_path / f"b/games/{number}.json", tmp_path)
        assert grades and max(grade.loss for grade in grades) < 0.05  # It plays an equilibrium.
        moves, seed = [grade.played for grade in grades[:-1]], {"seed": number}
        policy = {
            x.action: x.probability for x in lib.analyse("glimpse", tmp_path, moves, **seed).moves
        }
        assert policy[lib.move("glimpse", tmp_path, moves, **seed)] > 0.01


@pytest.mark.parametrize("env", ["kuhn", "openspiel:leduc_poker"])
def test_a_review_judges_a_move_by_what_its_seat_knew(example, env):
    example("kuhn")
    by_view, deals = {}, set()
    for seed in range(24):
        game = recorded(env, [1, 1], seed)
        grade = lib.review(game, "mcts:simulations=30")[0]
        assert by_view.setdefault(game.steps[0]["views"][0]["text"], grade) == grade
        deals.add(game.steps[0]["text"])
    assert len(deals) > len(by_view) > 1


def test_a_forfeit_is_marked_and_a_changed_game_is_refused(tmp_path):
    *_, last = lib.review(recorded("connectx", [0] * 7), "negamax")
    assert (last.step, last.mark, last.loss) == (6, "illegal", None)
    environments.register("nim")(rules.Nim)
    recorded("nim", [2, 2, 2, 0]).save(path := tmp_path / "game.json")
    path.write_text(path.read_text().replace('"stones":10', '"stones":9'))
    with pytest.raises(mrl.UsageError, match="contradict this transcript from step 3"):
        lib.review(path, "mcts")


def test_a_fighter_of_yours_may_bring_its_own_analysis():
    class Centre(interfaces.Fighter):
        stateless = True

        def act(self, views):
            return [3]

        def analyse(self, views, examine):
            moves = [interfaces.MoveAnalysis(x, value=-abs(x - 3) / 3) for x in (3, 0)]
            return interfaces.Analysis.of_values(moves)

    assert [x.name for x in lib.analyse("connectx", Centre()).moves] == ["d", "a"]
    first, second = lib.review(recorded("connectx", [0, 5]), Centre())
    assert (first.loss, first.mark, second.loss, second.best_name) == (1, "blunder", None, "d")


@pytest.mark.long
def test_the_command_prints_an_analysis_and_a_review(mrl, tmp_path):
    line = "analyse", "--env=connectx", "--fighter=negamax", "--moves=3,d,2,a"
    assert "e     win in 3  e, " in mrl(*line).stdout
    found = json.loads(mrl(*line, "--json").stdout)
    assert found["value"] == 1 and found["moves"][0]["action"] in (1, 4)
    fields = {"action", "name", "probability", "prior", "value", "visits", "line"}
    assert fields <= found["moves"][0].keys()
    recorded("connectx", [3, 3, 2, 0, 4, 1, 5]).save(tmp_path / "game.json")
    line = "analyse", "--file=game.json", "--fighter=negamax"
    steps = json.loads(mrl(*line, "--json", "--html=review.html").stdout)["steps"]
    assert [x["step"] for x in steps if x["loss"]] == [3] and steps[3]["best"] in (1, 4)
    assert "Costliest moves" in (tmp_path / "review.html").read_text()
    assert "blunder" in mrl(*line).stdout
    refused = mrl(*line, "--moves=3")
    assert refused.returncode == 2 and "--moves is for a position" in refused.stderr
