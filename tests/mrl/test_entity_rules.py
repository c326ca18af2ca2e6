"""Entities and actions of several parts, in Python rules and in kernels."""

import json

import numpy as np
import pytest

import mrl
from mrl import environments, interfaces, kernels
from mrl.experiments import lib
from mrl.experiments.lib import replaying

SETS = {"piles": interfaces.EntitySet(limit=4, size=1)}
PARTS = {
    "pile": interfaces.Part(points_at="piles", pair_size=1),
    "grow": interfaces.Part(choices=2, of="piles"),
}
LAYOUT = interfaces.EntityLayout(SETS, PARTS, extras=1)
append_pile, write_pair = (
    kernels.entity_writer(LAYOUT, "piles"),
    kernels.pair_writer(LAYOUT, "pile"),
)


class Piles(interfaces.Rules):
    """A seat takes one pile. Each pile of 1 may grow by 1, and any other pile cannot."""

    num_seats, layout, hides = 2, LAYOUT, False

    def __init__(self, count=4):
        self.count = count

    def start(self, rng):
        return tuple(range(1, self.count + 1)), (0, 0)

    def mover(self, state):
        return len(state[0]) % 2 if state[0] else None

    def legal(self, state):
        return {"grow": [[pile == 1] * 2 for pile in state[0]]}

    def step(self, state, action, rng):
        piles = [pile + growth for pile, growth in zip(state[0], action["grow"], strict=True)]
        scores = list(state[1])
        scores[self.mover(state)] += piles.pop(action["pile"])
        return tuple(piles), tuple(scores)

    def scores(self, state):
        return state[1]

    def observe(self, state, seat):
        rows = [[pile] for pile in state[0]]
        return {"extras": [seat], "piles": rows, "pile": rows}


def test_python_rules_get_their_choices_by_part():
    environment = environments.make(Piles, seed=0)
    seen, masks, _ = environment.reset().observation
    assert LAYOUT.unpack(seen[0])["piles"].tolist() == [[1], [2], [3], [4]]
    assert masks[0].sum(1).tolist() == [4, 2, 0, 0, 0] and not masks[1].any()
    timestep = environment.step([[3, 1, 1, 1, 1], [0] * 5])  # Only the first pile can grow.
    assert LAYOUT.unpack(timestep.observation.observation[1])["piles"].tolist() == [[2], [2], [3]]
    assert timestep.reward.tolist() == [4, 0]
    assert environment.step([[0] * 5, [3, 0, 0, 0, 0]]).last()  # There is no fourth pile.
    assert environment.table.forfeits().tolist() == [False, True]


def test_they_are_checked_recorded_and_stored(tmp_path):
    environments.register("piles")(Piles)
    assert lib.check("piles", num_episodes=4) == []
    lib.battle("piles", ["random"] * 2, 4, out_dir=tmp_path)
    assert (
        json.loads((tmp_path / "games/0.json").read_text())["steps"][-1]["statuses"] == ["DONE"] * 2
    )
    assert replaying.load(tmp_path / "games/0.json").mismatches() == {}
    states = (game := environments.game("piles")).start(range(3))
    for _ in range(2):
        game.step(states, game.random_moves(states, np.random.default_rng(0)))
    assert (game.observe(game.unpack(game.pack(states))) == game.observe(states)).all()
    (fault,) = lib.check("piles", env_config={"count": 5})
    assert fault == "piles: the game has 5 piles, and its layout's limit is 4, at the start"


def test_a_layout_without_parts_keeps_integer_actions_and_search():
    members = {
        "layout": interfaces.EntityLayout(SETS),
        "num_actions": 4,
        "hides": None,
        "legal": lambda self, state: range(len(state[0])),
        "step": lambda self, state, x, rng: Piles.step(
            self, state, {"pile": x, "grow": [0] * len(state[0])}, rng
        ),
        "observe": lambda self, state, seat: {"piles": [[pile] for pile in state[0]]},
    }
    environments.register("piles")(type("Plain", (Piles,), members))
    results = lib.battle("piles", ["mcts:simulations=60,oracle=True"] * 2, 2)
    assert results.fighters[0].mean_reward == 5  # 4 + 2 from the first seat, and 3 + 1.


def test_kernels_write_what_pack_does_and_nothing_beyond_a_limit():
    out = np.zeros(LAYOUT.size, np.float32)
    for pile in range(4):
        append_pile(out, pile + 1), write_pair(out, 0, pile, pile + 1)
    assert out.tolist() == LAYOUT.pack(Piles().observe(((1, 2, 3, 4), ()), 0)).tolist()
    before = out.tolist()
    with pytest.raises(mrl.UsageError, match="more than 4 piles"):
        append_pile(out, 5)
    with pytest.raises(mrl.UsageError, match="beyond its layout's limits"):
        write_pair(out, 0, 4, 5)
    with pytest.raises(mrl.UsageError, match="needs 1 features"):
        append_pile(out[:3], 5)
    assert out.tolist() == before
