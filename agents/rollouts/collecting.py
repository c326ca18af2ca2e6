"""The worker that plays segments for a learner, in this process or another."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mrl.agents.rollouts import lanes, league
from mrl.environments import batch as batch_lib
from mrl.inference import frozen
from mrl.interfaces import normalising


class Request(NamedTuple):
    """All that a worker needs to play one segment."""

    graph: frozen.SavedGraph
    past: frozen.SavedGraph | None  # An earlier version, where the opponent is `self`.
    epsilon: float | None
    seed: int
    standings: Sequence[float] = ()  # The learner's score against each opponent.
    # Each copy of a normalising environment starts with these statistics.
    statistics: normalising.Statistics = normalising.NONE
    lane: int = 0
    position: lanes.Position | None = None  # Where the lane's previous segment ended.


class Segment(NamedTuple):
    """What a worker returns for one request."""

    entries: Any  # What the lane has recorded.
    steps: int
    results: batch_lib.Results
    # What the copies of the environment have added to the request's statistics.
    statistics: normalising.Statistics
    lane: int
    position: lanes.Position


class Collector:
    """A worker. It keeps the lanes that it has played, and can rebuild any from a request.

    Args:
        make_lane: called with a request's graph, a seed, and the copies' first episodes if known.
        as_fighter: turns a graph into the fighter that plays it.
    """

    def __init__(
        self, make_lane: Callable[..., lanes.Lane], as_fighter: Callable[[dict[str, Any]], Any]
    ):
        self._make_lane, self._as_fighter = make_lane, as_fighter
        self._lanes: dict[int, lanes.Lane] = {}

    def __call__(self, request: Request) -> Segment:
        """Plays `steps_per_batch` moves, from where the request's lane stands."""
        lane = self._lane(request)
        self._prepare(lane, request)
        played, steps = lane.collect(request)
        results, lane.batch.results = lane.batch.results, batch_lib.Results()
        found = list(map(normalising.statistics_of, lane.batch.environments))
        added: Any = {x: sum(each[x] - y for each in found) for x, y in request.statistics.items()}
        return Segment(played, steps, results, added, request.lane, lane.position())

    def close(self) -> None:
        while self._lanes:
            self._lanes.popitem()[1].batch.close()

    def _lane(self, request: Request) -> lanes.Lane:
        """Returns a lane at the request's position or, failing that, one with new episodes."""
        lane, position = self._lanes.get(request.lane), request.position
        if lane and position and (lane.seed, lane.tick) == (position["seed"], position["tick"]):
            return lane
        if position:
            lane = self._replace(request, position["seed"], position["episodes"])
            self._prepare(lane, request)
            if lane.replay(position, compares=not request.statistics):
                return lane
        return self._replace(request, request.seed)

    def _replace(self, request: Request, *arguments: Any) -> lanes.Lane:
        if earlier := self._lanes.pop(request.lane, None):
            earlier.batch.close()
        self._lanes[request.lane] = lane = self._make_lane(request.graph, *arguments)
        return lane

    def _prepare(self, lane: lanes.Lane, request: Request) -> None:
        """Gives the lane's environments the request's league and statistics."""
        for environment in lane.batch.environments:
            if pool := league.pool_of(environment):  # It plays where a wrapper hides its seats.
                pool.lend(self._as_fighter(request.graph), request.past or request.graph)
            if request.standings:
                environment.set_standings(request.standings)
            normalising.resume(environment, request.statistics)
