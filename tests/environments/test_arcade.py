"""`minatar:` and `atari:`, against the libraries themselves."""

import copy
import subprocess
import sys

import ale_py
import gymnasium
import numpy as np
import pytest

import mrl
from mrl import environments, interfaces
from mrl.agents import catalogue
from mrl.base import seeding
from mrl.environments.adapters import atari
from mrl.environments.adapters import minatar as adapter
from mrl.experiments.lib import describing
from mrl.networks import encoding


def played(environment, steps):
    """Returns an episode's timesteps, up to a number of steps, under fixed random actions."""
    actions = np.random.default_rng(0).integers(environment.action_spec().num_values, size=steps)
    timesteps = [environment.reset()]
    for action in actions:
        timesteps.append(environment.step(action))
        if timesteps[-1].last():
            break
    return actions, timesteps


@pytest.mark.parametrize("game", adapter.GAMES)
@pytest.mark.parametrize("is_minimal", [False, True])
def test_a_minatar_episode_is_the_librarys_own(game, is_minimal):
    import minatar

    ours = environments.make(f"minatar:{game}", seed=5, use_minimal_action_set=is_minimal)
    for episode in range(4):
        theirs = minatar.Environment(game)
        theirs.seed(seeding.derive(5, episode) >> 32)
        theirs.reset()
        choices = theirs.minimal_action_set() if is_minimal else range(theirs.num_actions())
        assert ours.action_spec().num_values == len(choices)
        actions, timesteps = played(ours, 300)
        np.testing.assert_array_equal(timesteps[0].observation, theirs.state())
        for action, timestep in zip(actions, timesteps[1:]):
            reward, is_over = theirs.act(choices[action])
            assert (timestep.reward, timestep.last()) == (reward, is_over)
            assert timestep.discount == 1 - is_over
            assert (timestep.observation == theirs.state()).all()
    ours.observation_spec().validate(timestep.observation)
    later = environments.make(ours.name, seed=5, first_episode=3, use_minimal_action_set=is_minimal)
    np.testing.assert_equal(played(later, 300)[1], timesteps)


def test_minatar_starts_with_a_picture_and_without_plotting_tools():
    program = (
        "import sys; from mrl import environments; game = environments.make('minatar:breakout');"
        "game.reset(); print(game.render()); assert not {'matplotlib', 'seaborn'} & {*sys.modules}"
    )
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines[1] == " ".join("#" * 10) and lines[9] == ". . . . @ . . . . ."
    assert lines[10] == "@ paddle  o ball  + trail  # brick"


def test_a_copy_of_minatar_goes_on_as_the_original_does():
    original = environments.make("minatar:asterix", seed=0)
    played(original, 20)
    clone = copy.deepcopy(original)
    np.testing.assert_equal(*([each.step(1) for _ in range(30)] for each in (original, clone)))


@pytest.mark.parametrize("action", [-1, 6, 1.5, None])
def test_minatar_refuses_what_is_no_action(action):
    (environment := environments.make("minatar:breakout")).reset()
    with pytest.raises(mrl.UsageError, match="an action from 0 to 5"):
        environment.step(action)


def test_an_atari_episode_is_that_of_gymnasiums_wrappers():
    gymnasium.register_envs(ale_py)
    theirs = gymnasium.make("ALE/SpaceInvaders-v5", frameskip=1)
    theirs = gymnasium.wrappers.AtariPreprocessing(theirs, noop_max=0)
    theirs = gymnasium.wrappers.FrameStackObservation(theirs, 4, padding_type="zero")
    ours = environments.make("atari:SpaceInvaders", seed=3)
    played(ours, 50)
    actions, timesteps = played(ours, 150)
    expected = [(theirs.reset(seed=seeding.derive(3, 1) >> 32)[0], None)]
    expected += [theirs.step(action)[:2] for action in actions]
    np.testing.assert_equal(
        [(np.moveaxis(x.observation, 2, 0), x.reward) for x in timesteps], expected
    )
    assert max(x.reward for x in timesteps[1:]) > 1
    later = environments.make("atari:SpaceInvaders", seed=3, first_episode=1)
    np.testing.assert_equal(played(later, 150)[1], timesteps)
    (picture,) = encoding.Encoding(ours.observation_spec()).pictures()
    assert picture.frames == 4 and len(set(ours.render())) > 3


def test_the_frame_limit_of_atari_truncates(monkeypatch):
    monkeypatch.setattr(atari, "MAX_FRAMES", 40)
    _, timesteps = played(environments.make("atari:Pong", frame_stack=2), 50)
    assert (len(timesteps), timesteps[-1].discount) == (11, 1)
    assert timesteps[-1].last() and timesteps[-1].observation.shape == (84, 84, 2)


def test_a_game_that_waits_for_a_key_is_truncated(monkeypatch):
    monkeypatch.setattr(atari, "_MAX_STALL", 30)
    environment = environments.make("atari:Breakout", seed=0)
    for action, discount in (0, 1), (1, 0):  # Action 1 serves the ball, which is then missed.
        timestep, steps = environment.reset(), 0
        while not timestep.last():
            timestep, steps = environment.step(action), steps + 1
        assert timestep.discount == discount and (steps < 40) == (action == 0)


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("minatar:Breakout", {}, "did you mean 'breakout'"),
        ("minatar:breakout", {"sticky_action_prob": 2}, "sticky_action_prob"),
        ("minatar:breakout", {"ramping": False}, "unknown minatar setting"),
        ("atari:pong", {}, "did you mean 'Pong'"),
        ("atari:Combat", {}, "unknown Atari game"),  # Its cartridge has no game for one player.
        ("atari:Pong", {"frameskip": 1}, "unknown atari setting"),
    ],
)
def test_mistakes_are_named(name, config, message):
    with pytest.raises(mrl.UsageError, match=message):
        environments.make(name, **config)


@pytest.mark.parametrize(
    ("module", "name"), [("minatar", "minatar:freeway"), ("cv2", "atari:Pong")]
)
def test_a_missing_extra_is_named(module, name, monkeypatch):
    adapter._game_class.cache_clear()
    monkeypatch.delitem(sys.modules, atari.__name__)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(mrl.UsageError, match=rf"pip install '\.\[{name.partition(':')[0]}\]'"):
        environments.make(name)


def test_describe_draws_the_start():
    assert "@ paddle" in describing.environment("minatar:breakout", {}, 0)["start"]


def test_dqn_learns_from_clipped_rewards_on_atari():
    seating = interfaces.Seating.of(environment := environments.make("atari:SpaceInvaders", seed=0))
    agent = catalogue.AGENTS["dqn"].tuned(seating, {"n_step": 1}).build(seating, environment, 0)
    actions, timesteps = played(environment, 150)
    agent.observe_first(timesteps[0])
    for action, timestep in zip(actions, timesteps[1:]):
        agent.observe(action, timestep)
    stored = agent.save()["training"]["replay"]["rewards"]
    assert stored.sum() == sum(x.reward > 1 for x in timesteps[1:]) > 0
