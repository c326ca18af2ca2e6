"""A match can be rewound, and the terminal's `play` has names, help, hints and undo."""

import io
import json
import re
import subprocess
import sys

import pytest

import mrl
from mrl import agents, environments, interfaces
from mrl.arena import match as match_lib
from mrl.experiments import command, lib, terminal
from tests import rules


class Counter(interfaces.Fighter):
    """Plays the number of turns that it has seen in this game."""

    def __init__(self):
        self.turns = 0

    def enter(self):
        return Counter()

    def act(self, views):
        self.turns += 1
        return [self.turns % 3]


@pytest.mark.parametrize("env", ["hungry_geese", "rps", "kaggle:rps", "pettingzoo:rps_v2"])
def test_a_rewound_match_goes_on_as_it_did_before(env):
    table = environments.make(env).table
    fighters = [Counter() if "rps" in env else agents.fighter("greedy")] * table.num_seats

    def play(match, steps):
        for _ in range(steps):
            match.play({seat: match.ask(seat) for seat in table.acting()})
        return table.render(), [turn.joint.tolist() for turn in match.turns]

    with match_lib.Match(table, fighters, 5, 6) as match:
        first = play(match, 9)
        match.rewind(4)
        assert len(match.turns) == 4 and play(match, 5) == first
        positions = match.positions()
        next(positions), next(positions)
        positions.close()
        assert play(match, 0) == first


class Keyboard(io.StringIO):
    """What a person types. Unlike its base class, it can be patched to pass for a terminal."""


@pytest.fixture
def typed(monkeypatch, capsys):
    """Plays a game of a person and other fighters, and returns all that was printed."""

    def play(env, others, text, seed=0):
        monkeypatch.setattr(sys, "stdin", Keyboard(text))
        monkeypatch.setattr(command, "say", lambda line: print(line, file=sys.stderr))
        others = list(map(agents.fighter, others))
        person = terminal.Terminal(others, None, 0)
        lineup = [person] * (2 - len(others)) + others
        results = lib.battle(env, lineup, 1, seed=seed, watch=lambda x: person.show(x.match))
        return capsys.readouterr().err, results

    return play


def test_two_people_get_help_hints_and_their_moves_back(typed):
    script = "undo\nc3\nc1\nundo\nhelp\nb2x\nb2\na1\na2\nb1\nhint\nc2\n"
    shown, results = typed("tictactoe", [], script)
    assert "You have no move to take back." in shown and "Did you mean b2" in shown
    assert re.search(r"hint +Show the best moves", shown) and re.search("c2 +win in 1", shown)
    assert shown.endswith("Seat 0 plays c2.\n1 O O .\n2 X X X\n3 . . .\n  a b c\n\n")
    assert results.steps == 5


def test_a_move_that_is_called_hint_is_played(typed):
    names = {"action_name": lambda _, state, action: ("hint", "undo", "q")[action], "hides": False}
    environments.register("nim")(type("Nim", (rules.Nim,), names))
    shown, results = typed("nim", [], "hint\nundo\nq\n/hint\nq\nhint\n")
    assert results.steps == 5 and shown.count("its value is") == 1


def test_a_hint_in_a_card_game_depends_on_no_other_card(typed, example, capsys):
    example("kuhn")
    by_card = {}
    for seed in range(12):
        with pytest.raises(mrl.Error, match="abandoned"):
            typed("kuhn", ["random"], "hint\nquit\n", seed)
        shown = capsys.readouterr().err
        assert by_card.setdefault(re.search("Cards: (.) ", shown)[1], shown) == shown
    assert len(by_card) == 3


def test_two_people_at_one_terminal_see_their_cards_in_turn(typed, example, monkeypatch):
    example("kuhn")
    monkeypatch.setattr(Keyboard, "isatty", lambda _: True)
    shown, _ = typed("kuhn", [], "\nbet\n\nbet\n")
    start, *screens = shown.split(terminal._CLEAR_SCREEN)
    assert "Cards" not in start and len(screens) == 2
    for screen, cards in zip(screens, (r"[JQK] \?", r"\? [JQK]")):
        before_the_move = screen.partition("your move")[0]
        assert re.fullmatch(rf"Seat ., press Enter.*\n.*\nCards: {cards}\n[^C]*", before_the_move)


def test_the_terminal_does_not_count_the_other_seat_s_hidden_steps(typed):
    environments.register("sneak")(rules.Sneak)
    before_the_end = {typed("sneak", ["random"], "0\n0\n", seed)[0] for seed in range(8)}
    assert len(before_the_end) == 1


def test_one_seed_deals_the_same_cards_in_every_command(typed, example):
    example("kuhn")
    for seed in range(6):
        card = re.search("Cards: (.) ", typed("kuhn", ["random"], "bet\n", seed)[0])[1]
        fold, call = sorted(lib.analyse("kuhn", "random", "pass,bet", seed=seed).moves)
        assert (fold.value, call.value) == pytest.approx((-1, {"J": -2, "Q": 0, "K": 2}[card]))


def test_a_person_is_not_dealt_the_opponent_s_previous_cards(example, monkeypatch):
    example("kuhn")
    monkeypatch.setattr(sys, "stdin", io.StringIO("bet\n" * 20))
    deals = []

    def watch(step):
        deals.extend([step.table.render()] * (step.number == 0))

    lib.battle("kuhn", ["human", "random"], 12, watch=watch)
    assert deals[::2] != deals[1::2]


def test_a_person_plays_a_one_player_environment():
    line = [sys.executable, "-m", "mrl.experiments", "play", "--env=bsuite:catch/0", "--json"]
    script = "0\n0\nundo\nundo\nundo\n" + "1\n" * 9
    done = subprocess.run([*line, "--fighter=human"], input=script, text=True, capture_output=True)
    assert done.stderr.count("no move to take back") == 1
    assert abs(json.loads(done.stdout)["mean_return"]) == 1
