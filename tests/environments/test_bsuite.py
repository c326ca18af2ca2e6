import bsuite
import numpy as np
import pandas as pd
import pytest
from bsuite import sweep
from bsuite.utils import datasets

from mrl import environments, models
from mrl.environments.adapters.bsuite import mnist, scoring
from tests import toys

EXPERIMENTS = sorted({each.partition("/")[0] for each in sweep.SWEEP})


@pytest.fixture(autouse=True)
def small_mnist(monkeypatch):
    """Made-up digits, so that nothing is downloaded."""
    rng = np.random.default_rng(0)
    data = rng.integers(0, 127, (300, 28, 28), np.int8), rng.integers(0, 10, 300, np.uint8)
    monkeypatch.setattr(datasets, "load_mnist", lambda: (data, data))
    monkeypatch.setattr(mnist, "load", lambda folder: data)


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize(
    "load", [bsuite.load_from_id, lambda each: environments.make(f"bsuite:{each}")]
)
def test_the_simulator_mirrors_every_experiment_despite_detours(experiment, load):
    environment = load(f"{experiment}/1")
    model, rng = models.Simulator(environment), np.random.default_rng(0)
    num_actions = environment.action_spec().num_values
    for _ in range(6):
        timestep = environment.reset()
        toys.assert_same(model.reset(), timestep)
        for _ in range(40):
            model.save_checkpoint()
            for _ in range(2):
                for action in rng.integers(num_actions, size=3):
                    model.reset() if model.needs_reset else model.step(action)
                model.load_checkpoint()
            action = rng.integers(num_actions)
            timestep = environment.step(action)
            toys.assert_same(model.step(action), timestep)
            if timestep.last():
                assert model.needs_reset
                break


def test_planning_is_labelled_oracle_where_a_copy_knows_too_much():
    fair = {
        e for e in EXPERIMENTS if not models.Simulator(environments.make(f"bsuite:{e}/0")).oracle
    }
    assert fair == {
        *("catch", "catch_scale", "cartpole", "cartpole_scale", "cartpole_swingup"),
        *("mountain_car", "mountain_car_scale"),
    }


def test_the_simulator_leaves_bsuites_log_alone(tmp_path):
    logged = bsuite.load_and_record_to_csv("catch/0", tmp_path)
    model = models.Simulator(environments.SinglePrecision(logged))
    model.reset()
    while not model.needs_reset:
        model.step(1)
    assert not list(tmp_path.iterdir())


def test_deep_sea_counts_the_sizes_solved_faster_than_dithering():
    def run(size, solved_at):
        episodes = np.array([50, 100, 1000, 2000, 10_000])
        return pd.DataFrame(
            {
                "size": size,
                "episode": episodes,
                "total_bad_episodes": np.minimum(episodes, solved_at),
            }
        )

    table = pd.concat([run(10, 850), run(8, 850), run(20, 5000), run(30, 10_000)])
    assert scoring.score("deep_sea", table) == 2 / 4
    assert scoring.score("deep_sea_stochastic", table) == 1 / 4
    assert scoring.score("deep_sea_stochastic", table[table.episode < 100]) is None
