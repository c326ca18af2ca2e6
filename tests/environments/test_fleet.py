import copy

import numpy as np
import pytest

from mrl import environments
from mrl.environments import batch, units
from mrl.environments.games.halite import rules, surroundings
from mrl.environments.vectors import making


class View:
    """One seat's units, as a learner gets them."""

    def __init__(self, seat, seed):
        self.batch = making.make_batch(lambda **_: seat, seed, np.zeros(1, np.int64))
        self.fleets, self.roles = units.Fleets(seat.game.units, 1), seat.game.units.roles
        self.first = np.zeros(1, np.int64)

    def advance(self, *arguments):
        turns = self.fleets.observe(self.first, self.batch.advance(*arguments))
        self.parents, self._survey = turns.parents[0], copy.deepcopy(self.fleets._surveys)
        self.state = self.batch._tables._states[0]
        return batch.rows_of(turns.timestep, 0)

    def reset(self):
        return self.advance(self.first, batch.NONE, batch.NONE, None)

    def step(self, orders):
        actions = self.fleets.actions(self.first, orders[None])
        return self.advance(batch.NONE, self.first, self.first, actions)


def owned(state):
    """Returns the ids of seat 0's ships by their cells."""
    ships = np.flatnonzero(state["ship_owner"][: state["ships"]] == 0)
    return dict(zip(state["ship_cell"][ships].tolist(), state["ship_id"][ships].tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_alone_no_ship_sinks_parents_follow_ids_and_rewards_add_up_to_the_bank(seed):
    config = {"size": 15, "players": 1, "episodeSteps": 120, "spawnCost": 50}
    seat = environments.make("halite", seed=seed, opponents=[], **config)
    view, rng = View(seat, seed), np.random.default_rng(seed)
    timestep, earned, most = view.reset(), 0.0, 0
    while not timestep.last():
        masks, before = timestep.observation.legal_actions, view._survey
        ids, yards = owned(view.state), int(view.state["yards"])
        timestep = view.step((rng.random(masks.shape) * masks).argmax(1))
        state, earned = view.state, earned + timestep.reward.sum()
        now, cells = owned(state), view._survey.cells[0]
        assert len(set(ids.values()) - set(now.values())) == state["yards"] - yards
        for slot in np.flatnonzero(timestep.observation.alive[: surroundings.SHIPS]):
            parent = view.parents[slot]
            if view.roles[parent] == rules.SHIPS:
                assert ids[before.cells[0, parent]] == now[cells[slot]]
            else:
                assert parent >= 0 and now[cells[slot]] not in ids.values()
        assert timestep.observation.alive.sum() == state["ships"] + state["yards"]
        most = max(most, state["ships"])
    assert most == surroundings.SHIPS and state["yards"] == surroundings.YARDS
    assert 5000 + 500 * earned == pytest.approx(view.batch.results.episodes[0].score, abs=0.5)
