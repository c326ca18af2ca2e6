"""PettingZoo's games, held against the bare library."""

import mpe2  # noqa: F401  (registers its games)
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces

import mrl
from mrl import agents, environments
from mrl.base import seeding
from mrl.environments import catalogue
from mrl.experiments import lib
from mrl.process import workers
from mrl.runs import limits
from tests import outside

RANDOM = agents.fighter("random")
FAMILIES = [
    (kind, key, config)
    for kind in ("aec", "parallel")
    for key in getattr(pettingzoo, f"{kind}_registry")
    if key.startswith(("classic/", "mpe/"))
    for config in [{}, {"continuous_actions": True}][: 1 + (kind == "parallel" and "mpe" in key)]
]


def assert_seen(ours, theirs):
    """Ours may be padded."""
    theirs = np.asarray(theirs["observation"] if isinstance(theirs, dict) else theirs)
    own = tuple(map(slice, theirs.shape))
    np.testing.assert_array_equal(ours[own], theirs)
    assert np.count_nonzero(ours) == np.count_nonzero(theirs)


def test_all_of_both_families_are_compared():
    assert len({key for _, key, _ in FAMILIES}) >= 21


@pytest.mark.filterwarnings("error::UserWarning:mrl")
@pytest.mark.parametrize(("kind", "key", "config"), FAMILIES, ids=str)
def test_every_step_is_the_librarys(kind, key, config):
    config = config | ({"max_cycles": 6} if "mpe" in key else {})
    config |= {"board_size": 5} if "/go-" in key else {}
    ours = environments.make(f"pettingzoo:{key}", seed=2, parallel=kind == "parallel", **config)
    theirs = pettingzoo.make(kind, key, **config)
    names, spec = theirs.possible_agents, ours.action_spec()
    for episode in range(1 if "chess" in key else 2):
        timestep, seed = ours.reset(), seeding.derive(2, episode) >> 32
        seen = theirs.reset(seed=seed % 2**31 if "hanabi" in key else seed)
        while not timestep.last():
            seen = seen[0] if seen else {theirs.agent_selection: theirs.last()[0]}
            joint, chosen = np.zeros(spec.shape, spec.dtype), {}
            for agent, observation in seen.items():
                seat, space = names.index(agent), theirs.action_space(agent)
                assert_seen(timestep.observation.observation[seat], observation)
                mask = observation["action_mask"] if isinstance(observation, dict) else None
                if mask is not None:
                    np.testing.assert_array_equal(timestep.observation.legal_actions[seat], mask)
                space.seed(ours.table._steps + seat)
                chosen[agent] = action = space.sample(mask)
                joint[(seat, *map(slice, space.shape))] = action
            timestep = ours.step(joint)
            seen = theirs.step(chosen if kind == "parallel" else action)
            rewards, died, cut = (
                seen[1:4] if seen else (theirs.rewards, theirs.terminations, theirs.truncations)
            )
            np.testing.assert_allclose(timestep.reward, [rewards[x] for x in names], 1e-5, 1e-6)
            assert timestep.last() == all(died[x] or cut[x] for x in names)
        assert ours.table.discounts().tolist() == [not died[x] for x in names]


LIVES = {"a": (0, 2, False), "b": (0, 4, True), "c": (1, 3, True), "d": (2, 4, False)}


def test_each_body_of_a_team_has_its_own_life():
    team = environments.make(outside.zoo(LIVES, mask=np.int8([0, 1])), seed=0, team=True)
    timesteps = [team.reset(), *(team.step([1] * 4) for _ in range(4))]
    alive = ["".join(np.array([*LIVES])[each.observation.alive]) for each in timesteps]
    assert alive == ["ab", "abc", "bcd", "bd", ""]
    assert sum(each.reward for each in timesteps[1:]).tolist() == [2, 4, 2, 2]
    assert [each.discount.tolist() for each in timesteps[2::2]] == [[0, 1, 1, 1], [0, 1, 1, 0]]
    assert timesteps[-1].observation.legal_actions.tolist() == [[0, 0], [0, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize("parallel", [True, False])
def test_a_seat_has_its_own_life(parallel):
    name = outside.zoo(LIVES if parallel else {"a": (0, 1, True), "b": (0, 2, False)})
    environment = environments.make(
        name, seed=0, opponents=RANDOM, switch_seats=0.75, parallel=parallel
    )
    found = set()
    for _ in range(20):
        timestep, steps = environment.reset(), 0
        while not timestep.last():
            timestep, steps = environment.step(0), steps + 1
        found.add((environment.seat, steps, float(timestep.discount)))
    turns = {(0, 1, 1), (1, 2, 0)}
    assert found == ({(0, 2, 0), (1, 4, 1), (2, 2, 1), (3, 2, 0)} if parallel else turns)


BOTH = {"a": (0, 3, True), "b": (0, 3, True)}
BOX = spaces.Box(-1, 1, (2,))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (spaces.Discrete(2, start=-3), spaces.Discrete(2, start=-3)),
        (spaces.Discrete(2, start=1), spaces.Discrete(5)),
        (spaces.MultiDiscrete([2, 3], start=[4, -1]), spaces.Discrete(2)),
        (spaces.MultiBinary(2), spaces.Dict(x=spaces.Discrete(3), y=spaces.MultiBinary(1))),
        (BOX, spaces.Box(2, 3, (1,))),
        (spaces.Tuple([BOX, BOX]), spaces.Dict(x=BOX)),
    ],
    ids=str,
)
def test_seats_whose_spaces_differ_get_actions_of_their_own(a, b):
    name = outside.zoo(BOTH, seen={"a": a, "b": b}, actions={"a": a, "b": b})
    results = lib.battle(name, ["random", "random"], 20)
    assert [each[1:6] for each in results.fighters] == [(0, 20, 0, 0, 3)] * 2
    if isinstance(b, spaces.Discrete):
        assert len({each["b"] for each in outside.Script.played}) == b.n
    environment = environments.make(name, seed=0, opponents=RANDOM, switch_seats=1)
    environment.observation_spec().observation.validate(environment.reset().observation.observation)


def test_a_mix_of_kinds_of_action_is_refused_by_name():
    with pytest.raises(mrl.UsageError, match="mixes discrete and continuous"):
        environments.make(outside.zoo(BOTH, actions={"a": BOX, "b": spaces.Discrete(2)}))


@pytest.mark.parametrize(("mask", "forfeits", "played"), [([1, 0], 1, 0), ([0, 0], 0, 3)])
def test_a_masked_move_forfeits_unless_the_mask_is_empty(mask, forfeits, played):
    name = outside.zoo(BOTH, mask=np.int8(mask))
    assert lib.battle(name, [lambda _: 1, "random"], 1).fighters[0].forfeits == forfeits
    assert outside.Script.played == [{"a": 1, "b": 0}] * played


def test_an_action_just_outside_its_box_is_clipped_as_the_library_does():
    config = {"team": True, "continuous_actions": True}
    returns = [
        lib.evaluate(
            "pettingzoo:simple_spread_v4",
            lambda _, *, push=push: np.tile(np.float32([0, push, 0, 0, 0]), (3, 1)),
            env_config=config,
            num_episodes=1,
        ).mean_return
        for push in (1, 1.001)
    ]
    assert returns[0] == returns[1] < -10


@pytest.mark.parametrize(
    ("name", "is_team"),
    [
        ("simple_reference_v3", True),
        ("simple_speaker_listener_v4", True),
        ("knights_archers_zombies_v11", True),
        ("simple_adversary_v3", False),
        ("rps_v2", False),
    ],
)
def test_the_librarys_games_are_teams_where_its_manual_says_so(name, is_team):
    assert catalogue.load(f"pettingzoo:{name}", 0, 0, {}).is_cooperative == is_team


def test_max_episode_steps_raises_max_cycles():
    environment = environments.make("pettingzoo:simple_v3", opponents=[], max_episode_steps=40)
    environment.reset()
    assert [environment.step(0).last() for _ in range(40)] == [False] * 39 + [True]


def test_an_endless_game_hangs_neither_the_arena_nor_a_seat_that_is_out(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 10)
    name = outside.zoo({"a": (0, 1, False), "b": (0, 10**9, False)})
    with pytest.warns(UserWarning, match="cut short after 21 moves"):
        assert lib.battle(name, ["random", "random"], 1).steps == 21
        environment = environments.make(name, opponents=RANDOM)
        assert [environment.step(0) for _ in range(2)][1][:3] == (2, 1, 0)


def test_workers_see_what_the_caller_registered():
    names = outside.zoo(BOTH), outside.script(BOX, spaces.Discrete(2), np.zeros(2), reward=2)

    def play(name):
        return lib.evaluate(name, lambda _: 0, num_episodes=1, env_config=config[name]).mean_return

    config = dict(zip(names, [{"team": False}, {}]))
    assert list(map(play, names)) == [3, 6]
    pool = workers.Workers(1).start(lambda: play, apart=True)
    try:
        assert [pool.submit(name)() for name in names] == [3, 6]
    finally:
        pool.close()
