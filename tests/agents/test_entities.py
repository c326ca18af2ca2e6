"""Sets of entities, actions of several parts, and the network `attention`."""

import dm_env
import numpy as np
import pytest
import tree

import mrl
from mrl import agents, environments, interfaces, runs
from mrl.agents.rollouts import sampling
from mrl.environments import plural
from mrl.experiments import lib
from mrl.fighters import actors
from mrl.interfaces import EntityLayout, EntitySet, Part, observation

LAYOUT = EntityLayout(
    sets={"archers": EntitySet(3, 1), "healers": EntitySet(2, 1), "foes": EntitySet(5, 1)},
    parts={
        "aim": Part(of="archers", points_at="foes", pair_size=1),
        "heal": Part(choices=1, of="healers", points_at="archers"),
        "stance": Part(choices=2),
    },
    extras=1,
)


def draw(rng):
    counts = rng.integers([1, 0, 2], [4, 3, 6])
    seen = {name: rng.random((n, 1)) for name, n in zip(LAYOUT.sets, counts)}
    return seen | {"extras": rng.integers(2, size=1), "aim": rng.random((*counts[::2], 1))}


class Skirmish(plural.SpecEnvironment):
    """Pays for aiming at the nearest foe but the first, healing the weakest, and the stance."""

    spec = observation.seat_spec(LAYOUT.observation_spec, LAYOUT.action_spec, LAYOUT.mask_shape)

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.seen = seen = draw(self.rng)
        flat, aims = LAYOUT.pack(seen), np.ones(seen["aim"].shape[:2])
        aims[:, 0] = 0
        self.shown = interfaces.OLT(flat, LAYOUT.pack_masks({"aim": aims}, flat), np.zeros(1, "f"))
        return dm_env.restart(self.shown)

    def step(self, action):
        seen, chosen = self.seen, LAYOUT.unpack_action(action, self.shown.observation)
        assert 0 not in chosen["aim"], "an illegal move"
        hits = [
            *np.equal(chosen["aim"], 1 + seen["aim"][:, 1:, 0].argmin(1)),
            *np.equal(chosen["heal"], 1 + seen["archers"].argmin()),
            chosen["stance"] == seen["extras"][0],
        ]
        return dm_env.termination(np.float32(np.mean(hits)), self.shown)


@pytest.mark.parametrize("seed", range(20))
def test_packing_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    flat = LAYOUT.pack(seen := draw(rng))
    layout = EntityLayout.of(LAYOUT.observation_spec)
    tree.map_structure(
        lambda x, y: np.testing.assert_allclose(x, y, 1e-6), layout.unpack(flat), seen
    )
    masks = layout.pack_masks(None, flat)
    archers, healers, foes = layout.counts(flat).values()
    assert masks.sum() == archers * foes + healers * (1 + archers) + 2
    action = (masks * rng.random(masks.shape)).argmax(1)
    np.testing.assert_array_equal(
        layout.pack_action(layout.unpack_action(action, flat), flat), action
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"foes": np.zeros((6, 1))}, "has 6 foes, and its layout's limit is 5"),
        ({"healers": np.zeros((1, 2))}, r"healers must have the shape \(1, 1\)"),
        ({"extras": [np.nan]}, "NaN"),
        ({"foes": None}, "foes must be a list of entities"),
        ({"enemies": []}, "must be a dict with the keys"),
    ],
)
def test_a_wrong_observation_is_an_error(change, message):
    with pytest.raises(mrl.RulesError, match=message):
        LAYOUT.pack(draw(np.random.default_rng(0)) | change)


def test_a_wrong_action_or_mask_is_an_error():
    flat = LAYOUT.pack(draw(np.random.default_rng(0)))
    action = LAYOUT.action_spec.generate_value()
    with pytest.raises(mrl.UsageError, match=r"must have the shape \(6,\), not \(5,\)"):
        LAYOUT.unpack_action(action[1:], flat)
    with pytest.raises(mrl.UsageError, match="a flat observation is an array"):
        LAYOUT.unpack_action(action, LAYOUT.masked_spec._replace(observation=flat))
    with pytest.raises(mrl.RulesError, match=r"any of the keys \['aim', .*not \['aims'\]"):
        LAYOUT.pack_masks({"aims": []}, flat)


def test_the_network_ignores_the_order_of_entities_and_whatever_lies_in_absent_rows():
    agent, rng = agents.PPO(Skirmish(), seed=0), np.random.default_rng(1)
    network = agent.network
    for variable in network.variables.values():
        variable.assign(rng.normal(0, 0.3, variable.shape))
    network.refresh()
    seen = {"archers": rng.random((2, 1)), "healers": [], "foes": rng.random((4, 1)), "extras": [1]}
    seen["aim"], order = rng.random((2, 4, 1)), [2, 0, 3, 1]
    flats = [
        LAYOUT.pack(x)
        for x in (seen, seen | {"foes": seen["foes"][order], "aim": seen["aim"][:, order]})
    ]
    flats[1][LAYOUT.places["healers"].start] = 7
    rows = np.pad(flats, ((0, 0), (0, agent._inputs.size - LAYOUT.size)))
    outputs = network.predict(rows)
    one, other = outputs["logits"].reshape(2, *LAYOUT.mask_shape)
    np.testing.assert_allclose(one[:2, order], other[:2, :4], atol=1e-4)
    np.testing.assert_allclose(*outputs["features"], atol=1e-4)
    assert np.ptp(one[:2, :4]) > 0.01
    rows[0, LAYOUT.places["foes"].count_at] = 6  # As a kernel would write it.
    with pytest.raises(mrl.RulesError, match="6 foes"):
        agent._inputs.flatten(agent._inputs.encoding.decode(rows[0]))


def test_entities_without_a_legal_choice_do_not_act_even_if_none_has_one():
    inputs = actors.Inputs(Skirmish.spec)
    seen = Skirmish().reset().observation
    flat = inputs.flatten(seen._replace(legal_actions=0 * seen.legal_actions))
    actions, logits = np.zeros((1, inputs.num_parts), int), np.ones((1, inputs.num_actions), "f")
    logs = sampling.log_probabilities(
        inputs, flat, {"logits": logits}, actions, np.random.default_rng(0)
    )
    assert not actions.any() and logs == 0
    with pytest.raises(mrl.UsageError, match="cannot be stacked"):
        environments.make(Skirmish, frame_stack=2)


@pytest.mark.long
def test_several_kinds_of_unit_learn_to_point_with_no_settings(tmp_path):
    environments.register("skirmish")(lambda seed: Skirmish(seed))
    options = {"num_steps": 80_000, "eval_episodes": 200, "eval_every": 10**6, "jobs": 1}
    assert lib.train(tmp_path, "skirmish", "ppo", **options).test.mean_return > 0.85
    assert lib.evaluate("skirmish", "random", num_episodes=200).mean_return < 0.55
    environment = Skirmish(1)
    out = agents.load(tmp_path).predict([environment.reset().observation])
    environment.action_spec().validate(out.actions[0])
    np.testing.assert_allclose(
        out.probabilities[0].sum(1), environment.shown.legal_actions.any(1), 1e-5
    )
    assert out.values[0] == pytest.approx(environment.step(out.actions[0]).reward, abs=0.4)


PLUGIN = """
import numpy as np

from mrl import environments, interfaces


@environments.register("columns")
class Columns(environments.KaggleEncoding):
    game = "connectx"
    layout = interfaces.EntityLayout(
        {"columns": interfaces.EntitySet(7, 6)}, {"drop": interfaces.Part(points_at="columns")}
    )

    def observe(self, observation, configuration):
        return {"columns": np.reshape(observation.board, (6, 7)).T == observation.mark}

    def legal(self, observation, configuration):
        return {"drop": np.equal(observation.board[:7], 0)}

    def decode(self, choice, observation, configuration):
        return choice["drop"]

    def encode(self, action, observation, configuration):
        return {"drop": action}
"""


@pytest.mark.long
def test_an_encoding_with_parts_imitates_trains_with_memory_and_is_exported(tmp_path):
    (plugin := tmp_path / "columns.py").write_text(PLUGIN)
    lib.load_plugin(str(plugin))
    options = {"eval_episodes": 1, "num_steps": 200, "jobs": 1}
    lib.imitate(tmp_path / "clone", "columns", "ppo", teacher="kaggle:random", **options)
    assert runs.RunFolder(tmp_path / "clone").read_checkpoint("final")["agent"]["imitation"][
        "updates"
    ]
    settings = {"steps_per_batch": 100, "memory": "gru", "kl_weight": 0.1}
    lib.train(
        run := tmp_path / "run",
        "columns",
        "ppo",
        opponents=["self"],
        agent_config=settings,
        **options,
    )
    lib.export(run, tmp_path / "bot.py")
