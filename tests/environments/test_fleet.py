import numpy as np
import pytest

from mrl import environments
from mrl.environments import units
from mrl.environments.games.halite import fleet, rules


def owned(state):
    """Returns the ids of seat 0's ships by their cells."""
    ships = np.flatnonzero(state["ship_owner"][: state["ships"]] == 0)
    return dict(zip(state["ship_cell"][ships].tolist(), state["ship_id"][ships].tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_alone_no_ship_sinks_parents_follow_ids_and_rewards_add_up_to_the_bank(seed):
    config = {"size": 15, "players": 1, "episodeSteps": 120, "spawnCost": 50}
    seat = environments.make("halite", seed=seed, opponents=[], **config)
    view, rng = units.UnitsView(seat), np.random.default_rng(seed)
    timestep, earned, most = view.reset(), 0.0, 0
    while not timestep.last():
        masks, before = timestep.observation.legal_actions, view._survey
        ids, yards = owned(seat.table.states[0]), seat.table.states["yards"][0]
        timestep = view.step((rng.random(masks.shape) * masks).argmax(1))
        state, earned = seat.table.states[0], earned + timestep.reward.sum()
        now, cells = owned(state), view._survey.cells[0]
        assert len(set(ids.values()) - set(now.values())) == state["yards"] - yards
        for slot in np.flatnonzero(timestep.observation.alive[: fleet.SHIPS]):
            parent = view.parents[slot]
            if view.roles[parent] == rules.SHIPS:
                assert ids[before.cells[0, parent]] == now[cells[slot]]
            else:
                assert parent >= 0 and now[cells[slot]] not in ids.values()
        assert timestep.observation.alive.sum() == state["ships"] + state["yards"]
        most = max(most, state["ships"])
    assert most == fleet.SHIPS and state["yards"] == fleet.YARDS
    assert 5000 + 500 * earned == pytest.approx(view.episode_return, abs=0.5)
