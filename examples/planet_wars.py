"""Kaggle's planet_wars as Numba kernels, with planets as entities, and a scripted teacher.

The file has four parts: the rules, what a network sees and chooses, the class that connects both to
Kaggle, and the teacher. Owners are numbered as on Kaggle: 0 is nobody, and seat s is s + 1.
"""

import dataclasses
import math
import sys

import numpy as np

from mrl import agents, environments, interfaces, kernels

MAX_PLANETS, MAX_FLEETS = 30, 2048
HORIZON = 32  # The turns that a forecast covers, from this one on. The longest trip takes 30.
OWNER, SHIPS, GROWTH = 3, 4, 5  # Columns of Kaggle's planets, after the id, x and y.
FLEET_OWNER, FLEET_SHIPS, SOURCE, GOAL, TRIP, TURNS_LEFT = range(6)  # Columns of the fleets.
RIVALS, FRIENDS = 6, 2  # A planet's targets: the nearest foreign and the nearest own planets.
TARGETS = RIVALS + FRIENDS
HOLD = 0  # The choice of `target` that sends nothing. Choice 1 + j sends ships to planet j.

LAYOUT = interfaces.EntityLayout(
    sets={"planets": interfaces.EntitySet(limit=MAX_PLANETS, size=13)},
    parts={"target": interfaces.Part(choices=1, of="planets", points_at="planets", pair_size=4)},
    extras=3,
)
append_planet = kernels.entity_writer(LAYOUT, "planets")
write_pair = kernels.pair_writer(LAYOUT, "target")

# The rules.


@kernels.njit
def place(state, radius, angle, ships, growth):
    """Adds a neutral planet at polar coordinates, and returns whether it is clear of the others."""
    new = state.num_planets
    state.x[new], state.y[new] = 15 + radius * math.cos(angle), 15 + radius * math.sin(angle)
    state.ships[new], state.growth[new], state.num_planets = ships, growth, new + 1
    is_clear = True
    for other in range(new):
        gap = math.hypot(state.x[new] - state.x[other], state.y[new] - state.y[other])
        state.turns[new, other] = state.turns[other, new] = math.ceil(gap)
        is_clear &= gap > 1 and abs(gap - round(gap)) > 0.002  # Rounding must not decide a trip.
    return is_clear


@kernels.njit
def start(state):
    """Draws a map like Kaggle's: 15 to 30 planets, symmetric about the centre or about an axis."""
    is_mirrored, axis = kernels.below(state, 2) == 1, 2 * math.pi * kernels.uniform(state)
    pairs = 7 + kernels.below(state, 8)
    place(state, 0.0, 0.0, 1 + kernels.below(state, 100), kernels.below(state, 6))
    on_axis = kernels.below(state, 6) if is_mirrored else 2 * kernels.below(state, 3)
    total, home_angle = min(1 + 2 * pairs + on_axis % 2, MAX_PLANETS), 0.0
    state.owner[1], state.owner[2] = 1, 2
    while state.num_planets < total:
        count = state.num_planets
        radius = math.sqrt(4 + 221 * kernels.uniform(state))
        angle = 2 * math.pi * kernels.uniform(state)
        most = min(100, 5 * state.turns[1, 2] - 1) if count == 3 + on_axis else 100
        ships, growth = 1 + kernels.below(state, most), 1 + kernels.below(state, 5)
        is_between = 3 <= count < 3 + on_axis  # Such a planet is equally far from both homes.
        if count == 1:
            ships, growth, home_angle = 100, 5, angle
        elif is_between:
            angle = 0.0 if is_mirrored else home_angle + math.pi / 2
        is_clear = place(state, radius, axis + angle, ships, growth)
        if not (is_between and is_mirrored):
            twin = -angle if is_mirrored else angle + math.pi
            is_clear &= place(state, radius, axis + twin, ships, growth)
        if not is_clear or state.turns[1, 2] < 4:
            state.num_planets = count
    take_stock(state)


@kernels.njit
def launch(state, source, goal, ships):
    """Sends ships. They join a fleet that has left for the same goal in this turn, if any."""
    state.ships[source] -= ships
    trip, fleets = state.turns[source, goal], state.fleets
    for f in range(state.num_fleets - 1, -1, -1):
        if fleets[f, TURNS_LEFT] < fleets[f, TRIP]:
            break
        if fleets[f, SOURCE] == source and fleets[f, GOAL] == goal:
            fleets[f, FLEET_SHIPS] += ships
            return
    f = state.num_fleets
    if f == MAX_FLEETS:
        raise ValueError("there are more fleets than MAX_FLEETS")
    fleets[f, FLEET_OWNER], fleets[f, FLEET_SHIPS] = state.owner[source], ships
    fleets[f, SOURCE], fleets[f, GOAL] = source, goal
    fleets[f, TRIP] = fleets[f, TURNS_LEFT] = trip
    state.num_fleets += 1


@kernels.njit
def fight(owner, ships, first, second):
    """Returns a planet's owner and ships after the two seats' fleets have arrived there."""
    neutral = ships if owner == 0 else 0
    first, second = first + ships * (owner == 1), second + ships * (owner == 2)
    most, least = max(neutral, first, second), min(neutral, first, second)
    left = most - (neutral + first + second - most - least)
    return (owner if left == 0 else 1 if first == most else 2 if second == most else 0), left


@kernels.njit
def advance(state):
    """Plays the rest of a turn after the launches: flight, growth, battles and scoring."""
    fleets, kept = state.fleets, 0
    state.inbound[:] = 0
    for f in range(state.num_fleets):
        fleets[f, TURNS_LEFT] -= 1
        if fleets[f, TURNS_LEFT] <= 0:
            state.inbound[fleets[f, FLEET_OWNER] - 1, fleets[f, GOAL]] += fleets[f, FLEET_SHIPS]
            continue
        for column in range(6):
            fleets[kept, column] = fleets[f, column]
        kept += 1
    state.num_fleets = kept
    for p in range(state.num_planets):
        ships = state.ships[p] + state.growth[p] * (state.owner[p] > 0)
        first, second = state.inbound[0, p], state.inbound[1, p]
        state.owner[p], state.ships[p] = fight(state.owner[p], ships, first, second)
    take_stock(state)
    ships, growth = leads(state)
    state.scores[0] = (ships + growth) / 2  # A shaping reward, which the result replaces.
    if state.forfeits[0] or state.forfeits[1]:
        state.scores[0], state.over = int(state.forfeits[1]) - int(state.forfeits[0]), True
    elif not (state.alive[0] and state.alive[1]):
        state.scores[0], state.over = int(state.alive[0]) - int(state.alive[1]), True
    elif state.step + 1 >= state.max_moves:
        state.scores[0] = np.sign(ships)
    state.scores[1] = -state.scores[0]


@kernels.njit
def take_stock(state):
    """Works out who is alive, and each planet's inbound ships and distance from each enemy."""
    state.inbound[:], state.arrivals[:], state.alive[:], state.front[:] = 0, 0, 0, 30
    for f in range(state.num_fleets):
        seat, ships = state.fleets[f, FLEET_OWNER] - 1, state.fleets[f, FLEET_SHIPS]
        goal, turn = state.fleets[f, GOAL], max(min(state.fleets[f, TURNS_LEFT], HORIZON - 1), 0)
        state.inbound[seat, goal] += ships
        state.arrivals[goal, turn, seat] += ships
        state.alive[seat] = 1
    for p in range(state.num_planets):
        if state.owner[p]:
            seat = state.owner[p] - 1
            state.alive[seat] = 1
            for q in range(state.num_planets):
                state.front[1 - seat, q] = min(state.front[1 - seat, q], state.turns[p, q])


@kernels.njit
def leads(state):
    """Returns seat 0's lead in ships and in growth, each as a share of the total from -1 to 1."""
    ships = all_ships = growth = all_growth = 0
    for p in range(state.num_planets):
        sign, first, second = side(state, 0, p), state.inbound[0, p], state.inbound[1, p]
        ships += sign * state.ships[p] + first - second
        all_ships += abs(sign) * state.ships[p] + first + second
        growth, all_growth = growth + sign * state.growth[p], all_growth + state.growth[p]
    return ships / max(all_ships, 1), growth / max(all_growth, 1)


@kernels.njit
def acts(state, seat):
    return True


@kernels.njit
def step(state, actions):
    for seat in range(2):
        for choice in actions[seat]:
            state.forfeits[seat] |= not 0 <= choice <= MAX_PLANETS
        plan(state, seat, actions[seat], state.orders[seat])  # Both plan before either launches.
    for seat in range(2):
        for p in range(0 if state.forfeits[seat] else state.num_planets):
            if state.orders[seat, p]:
                launch(state, p, actions[seat, p] - 1, state.orders[seat, p])
    advance(state)


@kernels.njit
def redraw(state, seat):
    """Does nothing, since the game hides nothing."""


# What a network sees and chooses.


@kernels.njit
def side(state, seat, p):
    """Returns 1 for a planet of the seat's own, -1 for the enemy's and 0 for a neutral one."""
    return 0 if state.owner[p] == 0 else 1 if state.owner[p] == seat + 1 else -1


@kernels.njit
def need(state, seat, source, goal):
    """Returns the ships that take a planet, if all the fleets on their way there arrive first."""
    grown = state.growth[goal] * state.turns[source, goal] * (side(state, seat, goal) < 0)
    return state.ships[goal] + grown + state.inbound[1 - seat, goal] - state.inbound[seat, goal] + 1


@kernels.njit
def spare(state, seat, p):
    """Returns the ships that a planet does not need against the fleets on their way to it."""
    return state.ships[p] + min(state.inbound[seat, p] - state.inbound[1 - seat, p], 0)


@kernels.njit
def forecast(state, seat, p, turns):
    """Returns a planet's side and ships after some turns, if nobody launches another fleet."""
    owner, ships = state.owner[p], state.ships[p]
    for turn in range(1, min(turns + 1, HORIZON)):
        ships += state.growth[p] * (owner > 0)
        first, second = state.arrivals[p, turn, 0], state.arrivals[p, turn, 1]
        if first or second:
            owner, ships = fight(owner, ships, np.int64(first), np.int64(second))
    return (0 if owner == 0 else 1 if owner == seat + 1 else -1), ships


@kernels.njit
def amount(state, seat, source, goal):
    """Returns the ships to send: just enough for a neutral planet, and otherwise 70% of them."""
    stock, needed = state.ships[source], need(state, seat, source, goal)
    return min(needed, stock) if state.owner[goal] == 0 and needed > 0 else math.ceil(0.7 * stock)


@kernels.njit
def plan(state, seat, action, sent):
    """Fills `sent` with the ships that each planet sends for an action."""
    for p in range(state.num_planets):
        goal, sent[p] = action[p] - 1, 0
        if side(state, seat, p) > 0 and 0 <= goal < state.num_planets and goal != p:
            sent[p] = amount(state, seat, p, goal)


@kernels.njit
def targets(state, seat, source):
    """Returns the nearest foreign and own planets as bits, with ties going to the lowest number."""
    found = 0
    for k in range(TARGETS):
        nearest, least = -1, 1 << 30
        for p in range(state.num_planets):
            is_open = (side(state, seat, p) > 0) == (k >= RIVALS) and not found >> p & 1
            if is_open and p != source and state.turns[source, p] < least:
                nearest, least = p, state.turns[source, p]
        found |= 1 << nearest if nearest >= 0 else 0
    return found


@kernels.njit
def legal(state, seat, mask):
    for p in range(state.num_planets):
        if side(state, seat, p) > 0 and state.ships[p] > 0:
            mask[p, HOLD] = True
            near = targets(state, seat, p)
            for goal in range(state.num_planets):
                mask[p, 1 + goal] = near >> goal & 1


@kernels.njit
def squashed(ships):
    """Scales a number of ships to between -3 and 3, with the finest steps near 0."""
    return 3 * ships / (abs(ships) + 60)


@kernels.njit
def observe(state, seat, out):
    ships, growth = leads(state)
    out[0], out[1] = ships * (1 - 2 * seat), growth * (1 - 2 * seat)
    out[2] = state.step / state.max_moves
    for p in range(state.num_planets):
        final_side, _ = forecast(state, seat, p, HORIZON)
        append_planet(
            out,
            side(state, seat, p) > 0,
            side(state, seat, p) < 0,
            final_side > 0,
            final_side < 0,
            state.growth[p] / 5,
            final_side * state.growth[p] / 5,
            squashed(state.ships[p]),
            squashed(state.inbound[seat, p]),
            squashed(state.inbound[1 - seat, p]),
            squashed(spare(state, seat, p)),
            spare(state, seat, p) > 40,
            state.front[seat, p] / 10,
            state.front[1 - seat, p] / 10,
        )
    for p in range(state.num_planets):
        near = targets(state, seat, p) if side(state, seat, p) > 0 else 0
        for goal in range(state.num_planets):
            if near >> goal & 1:
                observe_pair(state, seat, out, p, goal)


@kernels.njit
def observe_pair(state, seat, out, source, goal):
    turns, needed = state.turns[source, goal], need(state, seat, source, goal)
    can_take = side(state, seat, goal) <= 0 and 0 < needed <= spare(state, seat, source)
    later_side, garrison = forecast(state, seat, goal, turns)
    worth = can_take * 3 * state.growth[goal] / (turns + abs(needed) / 5)
    captures = later_side <= 0 and garrison < amount(state, seat, source, goal)
    resistance = -1.0 if later_side > 0 else squashed(garrison)
    write_pair(out, source, goal, turns / 5, worth, captures, resistance)


# The game, and its connection to Kaggle.


@environments.register("planets")
class Planets(interfaces.Game):
    """Kaggle's planet_wars, in which each planet holds, or sends ships to a planet nearby."""

    kaggle_game = "planet_wars"
    hides = False

    @dataclasses.dataclass(frozen=True)
    class Config(interfaces.Settings):
        episodeSteps: int = 200

    def __init__(self, config):
        each = (MAX_PLANETS,)
        fields = [
            *((name, np.int64) for name in ("num_planets", "num_fleets")),
            *((name, np.float64, each) for name in ("x", "y")),
            *((name, np.int64, each) for name in ("owner", "ships", "growth")),
            *((name, np.int64, (2, *each)) for name in ("inbound", "front", "orders")),
            ("alive", np.int64, (2,)),
            ("turns", np.int32, each * 2),  # The length of each trip.
            ("arrivals", np.int32, (MAX_PLANETS, HORIZON, 2)),
            ("fleets", np.int32, (MAX_FLEETS, 6)),
        ]
        super().__init__(
            config,
            sys.modules[__name__],
            fields,
            num_seats=2,
            action_shape=LAYOUT.mask_shape[:1],
            num_actions=LAYOUT.mask_shape[1],
            observation_spec=LAYOUT.observation_spec,
            max_moves=config.episodeSteps - 1,
        )

    def render(self, state):
        return "\n".join(
            f"planet {p:2}: {'-AB'[state.owner[p]]} {state.ships[p]:4} ships +{state.growth[p]}, "
            f"inbound A {state.inbound[0, p]} B {state.inbound[1, p]}"
            for p in range(state.num_planets)
        )

    def from_kaggle(self, observation):
        planets, fleets = np.array(observation["planets"]), observation["fleets"]
        fleets = np.array(fleets, np.int32).reshape(-1, 6)
        if len(planets) > MAX_PLANETS or len(fleets) > MAX_FLEETS:
            raise ValueError(f"the limits are {MAX_PLANETS} planets and {MAX_FLEETS} fleets")
        owners, goals = {*planets[:, OWNER], *fleets[:, FLEET_OWNER]}, {*fleets[:, GOAL]}
        if not (owners <= {0, 1, 2} and goals <= {*range(len(planets))}):
            raise ValueError("an owner or a fleet's goal does not exist")  # Kernels do not check.
        states, count = self.copy(self.blank), len(planets)
        state = states[0]
        state.num_planets, state.num_fleets = count, len(fleets)
        for column, name in enumerate(("x", "y", "owner", "ships", "growth"), 1):
            state[name][:count] = planets[:, column]
        state.fleets[: len(fleets)] = fleets
        state.turns[:count, :count] = trips(planets)
        take_stock(state)
        state.scores = sum(leads(state)) / 2 * np.array([1, -1])
        return states

    def action_to_kaggle(self, state, seat, action):
        plan(state, seat, np.array(action, np.int64), sent := np.zeros(MAX_PLANETS, np.int64))
        return [[p, action[p] - 1, sent[p]] for p in np.flatnonzero(sent)]

    def kaggle_observation(self, state, seat):
        columns = (state[name].tolist() for name in ("x", "y", "owner", "ships", "growth"))
        planets = list(map(list, zip(range(state.num_planets), *columns)))
        fleets = state.fleets[: state.num_fleets].tolist()
        return {"planets": planets, "fleets": fleets, "player": seat + 1}

    def kaggle_allows(self, state, seat, action):
        try:
            orders = [(int(source), int(goal), int(ships)) for source, goal, ships in action]
        except (TypeError, ValueError, OverflowError):
            return False
        planets, stocks = range(state.num_planets), state.ships * (state.owner == seat + 1)
        for source, goal, ships in orders:
            if not (source in planets and goal in planets and 0 < ships <= int(stocks[source])):
                return False
            stocks[source] -= ships
        are_lists = all(isinstance(order, list | tuple) for order in action)
        return are_lists and all(source != goal for source, goal, _ in orders)

    def kaggle_step(self, state, actions):
        for seat, orders in actions.items():
            state.forfeits[seat] = orders is None
            for order in orders or ():
                launch(state, *map(int, order))
        advance(state)

    def action_from_kaggle(self, state, seat, action):
        choices = np.zeros(self.action_shape, np.int64)
        for source, goal, _ in sorted(action or (), key=lambda order: int(order[2])):
            choices[int(source)] = 1 + int(goal)  # A planet's largest order comes last, and wins.
        return choices


def trips(planets):
    """Returns the turns between each two of Kaggle's planets, [P, P]."""
    offsets = planets[:, None, 1:3] - planets[:, 1:3]
    return np.ceil(np.hypot(offsets[..., 0], offsets[..., 1]))


# The teacher, as a Kaggle bot and as a kernel that plays a batch of games.


class Galaxy:
    """Features of all P planets in Kaggle's observation, and of the N that its player owns."""

    def __init__(self, observation, sort=None):
        planets = np.array(observation["planets"], float)
        fleets = np.array(observation["fleets"], int).reshape(-1, 6)
        player, count = observation["player"], len(planets)
        self.ships, self.growth = planets[:, SHIPS], planets[:, GROWTH]
        self.side = np.where(planets[:, OWNER] == player, 1, -np.sign(planets[:, OWNER]))
        is_own = fleets[:, 0] == player
        self.help, self.threat = (
            np.bincount(fleets[each, 3], fleets[each, 1], count) for each in (is_own, ~is_own)
        )
        self.own = np.flatnonzero(self.side > 0)
        turns = trips(planets)
        self.front = np.where(self.side < 0, turns, 30).min(1)  # How far the enemy is.

        # Each own planet's targets, [N, TARGETS], and the ships that it would send to them.
        near = turns[self.own] + np.where(np.arange(count) == self.own[:, None], np.inf, 0)
        apart = [np.where((self.side > 0) == kind, near, np.inf) for kind in (False, True)]
        nearest = [x.argsort(1, sort)[:, :size] for x, size in zip(apart, (RIVALS, FRIENDS))]
        self.targets = to = np.hstack(nearest)
        turns = np.hstack([np.take_along_axis(x, y, 1) for x, y in zip(apart, nearest)])
        self.exists, self.turns = np.isfinite(turns), np.minimum(turns, 40)
        grown = self.growth[to] * self.turns * (self.side[to] < 0)
        self.need = self.ships[to] + grown + self.threat[to] - self.help[to] + 1
        stock = self.ships[self.own, None]
        is_taken = (self.side[to] == 0) & (self.need > 0)
        self.sent = np.where(is_taken, np.minimum(self.need, stock), np.ceil(0.7 * stock))

    def lead(self):
        """Returns the player's share of all ships and of all growth, each from -1 to 1."""
        ships = self.side @ self.ships + self.help.sum() - self.threat.sum()
        total = abs(self.side) @ self.ships + self.help.sum() + self.threat.sum()
        return ships / max(total, 1), self.side @ self.growth / max(self.growth.sum(), 1)


@agents.register("expander")
def expander(observation, *, sort=None):
    """A scripted teacher: each planet takes the best target it can afford, or feeds the front.

    `sort` is NumPy's kind of sort, which decides between targets that are equally far away.
    """
    galaxy, orders = Galaxy(observation, sort), []
    for planet, to, need, turns, sent, exists in zip(
        galaxy.own, galaxy.targets, galaxy.need, galaxy.turns, galaxy.sent, galaxy.exists
    ):
        spare = galaxy.ships[planet] + min(galaxy.help[planet] - galaxy.threat[planet], 0)
        is_open = exists & (galaxy.side[to] <= 0) & (need > 0) & (need <= spare)
        worths = is_open * galaxy.growth[to] / (turns + abs(need) / 5)
        if not worths.any() and spare > 40:
            worths = exists * (galaxy.front[to] < galaxy.front[planet]) / (1 + galaxy.front[to])
        if worths.any():
            orders.append([int(planet), int(to[worths.argmax()]), int(sent[worths.argmax()])])
    return orders


@kernels.njit
def best_target(state, seat, source, is_feeding):
    """Returns the choice of `target` with which `expander` attacks, or else feeds the front."""
    choice, best, first, near = HOLD, 0.0, 0, targets(state, seat, source)
    for goal in range(state.num_planets):
        if not near >> goal & 1:
            continue
        turns, needed = state.turns[source, goal], need(state, seat, source, goal)
        is_foreign = side(state, seat, goal) <= 0
        if is_feeding:
            distance = state.front[seat, goal]
            worth = (distance < state.front[seat, source]) / (1 + distance)
        else:
            can_take = is_foreign and 0 < needed <= spare(state, seat, source)
            worth = can_take * state.growth[goal] / (turns + abs(needed) / 5)
        order = turns + 1000 * (not is_foreign)  # The order in which `Galaxy` lists the targets.
        if worth > best or (worth == best > 0 and order < first):
            choice, best, first = 1 + goal, worth, order
    return choice


@kernels.njit
def expand(states, seats, actions):
    for i in range(len(states)):
        state, seat = states[i], seats[i]
        for p in range(state.num_planets):
            if side(state, seat, p) > 0:
                actions[i, p] = best_target(state, seat, p, False)
                if actions[i, p] == HOLD and spare(state, seat, p) > 40:
                    actions[i, p] = best_target(state, seat, p, True)


@agents.register("fast_expander")
class FastExpander(interfaces.Fighter):
    """Makes the moves of `expander:sort=stable` in `planets`, for a batch of games at a time."""

    stateless = True

    def refusal(self, seating):
        return None if seating.game and seating.game.name == "planets" else "it plays `planets`"

    def act(self, views):
        actions = np.zeros((len(views), *views.seating.game.action_shape), np.int64)
        expand(views.true_states, views.seats, actions)
        return actions
