"""The checks of `mrl check`, which play random legal games and report faults in the rules."""

from collections.abc import Callable, Iterator

import numpy as np

from mrl import interfaces
from mrl.base import errors
from mrl.interfaces import actions as actions_lib
from mrl.process import interrupts
from mrl.rules import game as rules_game
from mrl.rules import inspection, symmetries, visibility

_PURITY_MOVES = 300  # The moves per game in the check that moves are reproducible.


def faults(
    game: interfaces.Game, games: int = 50, seed: int = 0, further: Callable[[], list[str]] = list
) -> list[str]:
    """Plays random games, and returns one message for each kind of fault.

    Args:
        game: The rules to check.
        games: The number of games in each check.
        seed: The seed of the games.
        further: Returns the faults that other checks find. It is called if games can be played.
    """
    found: list[str] = []

    def passes(check: Callable[[interfaces.Game, int, int], None]) -> bool:
        try:
            check(game, games, seed)
        except errors.RulesError as error:
            found.append(str(error))
            return False
        return True

    # The later checks would only repeat a fault of the first two in other words.
    if passes(_check_purity) and passes(_check_play):
        for check in _check_ending, _check_hiding, _check_redraws, _check_symmetries, _check_twin:
            passes(check)
        found += [fault for fault in further() if fault not in found]
    return found


class _RandomGames:
    """A batch of random games. Iterating yields its states at the start and after every move."""

    def __init__(self, game: interfaces.Game, count: int, seed: int, limit: int | None = None):
        self._game, self._rng, self._max_moves = game, np.random.default_rng(seed), limit
        self.seeds = self._rng.integers(2**63, size=count)
        self.moves: list[np.ndarray] = []
        self._acting: list[np.ndarray] = []

    def __iter__(self) -> Iterator[np.ndarray]:
        game, states = self._game, self._game.start(self.seeds)
        yield states
        while not states["over"].all() and len(self.moves) != self._max_moves:
            interrupts.check()
            self._acting.append(game.acting(states))
            self.moves.append(game.random_moves(states, self._rng))
            try:
                game.step(states, self.moves[-1])
            except errors.Error:
                raise
            except rules_game.FAILURES as error:  # A kernel that does not compile, or raises.
                raise errors.RulesError(f"{game.name}: {errors.located(error)}") from error
            yield states

    def require(self, holds: np.ndarray, fault: str) -> None:
        """Raises for the first game in which `holds` [B, ...] is not all true."""
        if not holds.all():
            index = holds.reshape(len(holds), -1).all(1).argmin()
            played = [move[index][acts[index]] for move, acts in zip(self.moves, self._acting)]
            moves = [np.squeeze(move).tolist() for move in played if len(move)]
            raise rules_game.fault(self._game.name, fault, [] if self._game.action_shape else moves)


def _same(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return np.isclose(ours, theirs) if ours.shape == theirs.shape else np.zeros(len(ours), bool)


def _check_purity(game: interfaces.Game, count: int, seed: int) -> None:
    if isinstance(game, rules_game.RulesGame):
        return inspection.check_purity(game, count, _PURITY_MOVES, seed)
    one, other = (_RandomGames(game, count, seed, _PURITY_MOVES) for _ in range(2))
    for states, again in zip(one, other):
        before = game.pack(states)
        one.require(before == game.pack(again), "chance bypasses the state's own generator")
        game.acting(states), game.legal(states), game.observe(states)
        one.require(before == game.pack(states), "looking at a state changes it in place")


def _check_play(game: interfaces.Game, count: int, seed: int) -> None:
    spec, games = game.observation_spec, _RandomGames(game, count, seed, 1000)
    layout = interfaces.EntityLayout.of(spec)
    if layout and layout.parts and game.mask_shape != (shape := layout.mask_shape):
        raise errors.RulesError(
            f"{game.name}: its layout needs action_shape=({shape[0]},), num_actions={shape[1]}"
        )
    for states in games:
        acting, seen = game.acting(states), game.observe(states)
        masks = game.legal(states).reshape(*acting.shape, -1)
        games.require(acting.any(1) | states["over"], "no seat is to act in an unfinished game")
        if not (layout and layout.parts):  # There, a seat may have no entity that can act.
            games.require(masks.any(2) == acting, "a seat is to move and has no legal move")
        if layout:
            _check_entities(game, games, layout, seen, masks)
        games.require(acting.sum(1) <= game.num_movers, "it takes turns, but two seats are to act")
        games.require(states["forfeits"] == 0, "a legal move forfeits")
        games.require(np.isfinite(states["scores"]), "a score is NaN or infinite")
        low, high = actions_lib.bounds(spec)
        games.require((low <= seen) & (seen <= high), "an observation lies outside its spec")
        if game.combinatorial:
            is_paid = np.isin(states["scores"], (-1, 0, 1)) & states["over"][:, None]
            is_fair = (is_paid | (states["scores"] == 0)).all(1) & (states["scores"].sum(1) == 0)
            games.require(is_fair, "it is combinatorial, but pays other than 1, 0 or -1 at the end")
        game.render(states[0])
        game.view(states[0], seat := int(acting[0].argmax()))
        game.checked_grid(states[0], seat)
        for action in masks[0, seat].nonzero()[0][: 0 if game.action_shape else 8].tolist():
            game.action_name(states[0], seat, action)


def _check_entities(
    game: interfaces.Game,
    games: _RandomGames,
    layout: interfaces.EntityLayout,
    seen: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Checks observations [B, S, size] and masks [B, S, P * A] against the sets' counts."""
    layout.check_counts(seen)
    counts = {name: seen[..., layout.places[name].count_at, None, None] for name in layout.sets}
    for name, part in layout.parts.items():
        flags = masks.reshape(*seen.shape[:2], *game.mask_shape)[:, :, layout.part_rows[name]]
        choosers, choices = np.indices(flags.shape[2:])
        exists = choosers < counts.get(part.of or "", 1)
        exists = exists & (choices < part.choices + counts.get(part.points_at or "", 0))
        games.require(exists | ~flags, f"the mask of {name} has an entity that is not observed")


def _check_ending(game: interfaces.Game, count: int, seed: int) -> None:
    """Checks that random games end, unless the rules set `max_moves` themselves."""
    if not isinstance(game, rules_game.RulesGame) or game.max_moves != interfaces.Rules.max_moves:
        return
    *_, states = _RandomGames(game, min(count, 8), seed)
    if (states["step"] >= game.max_moves).any():
        raise errors.RulesError(
            f"{game.name}: a game never ends, or not within {game.max_moves:,} random moves; "
            "end it in the rules, or set max_moves"
        )


def _check_hiding(game: interfaces.Game, count: int, seed: int) -> None:
    """Tests a claim to hide nothing: `hides = False`, or a `redraw` that never changes a state."""
    if type(game) is not rules_game.RulesGame or game.hides is None:
        return  # An adapter takes `hides` from its library, which is trusted.
    if game.hides and (not game.redraws or _ever_redraws(game, count, seed)):
        return
    if visibility.seems_to_hide(game):
        claim = "redraw changes nothing" if game.redraws else "it declares hides = False"
        raise errors.RulesError(
            f"{game.name}: {claim}, but two states that look the same to a seat play out "
            "differently; show the difference in observe, draw it anew in redraw, or declare "
            "hides = True"
        )


def _ever_redraws(game: rules_game.RulesGame, count: int, seed: int) -> bool:
    games = _RandomGames(game, count, seed, 100)
    for states in games:
        redrawn_states = game.redraw(states, game.acting(states).argmax(1), games.seeds)
        for true, redrawn in zip(states["position"], redrawn_states["position"]):
            if inspection.hashable(true.state) != inspection.hashable(redrawn.state):
                return True
    return False


def _check_redraws(game: interfaces.Game, count: int, seed: int) -> None:
    """Checks that `redraw` preserves its input and the seat's observation and legal actions."""
    games = _RandomGames(game, count, seed, 100)
    for states in games if game.redraws else ():
        seats = game.acting(states).argmax(1)
        seen, before = game.observe(states, seats), inspection.hashable(states.tolist())
        redrawn_states = game.redraw(states, seats, games.seeds + len(games.moves))
        is_kept = np.full(len(states), before == inspection.hashable(states.tolist()))
        games.require(is_kept, "redraw changed its state in place")
        games.require(
            _same(seen, game.observe(redrawn_states, seats)), "redraw changes what its seat sees"
        )
        is_same = game.legal(states, seats) == game.legal(redrawn_states, seats)
        games.require(is_same, "redraw changes its seat's legal actions")


def _check_symmetries(game: interfaces.Game, count: int, seed: int) -> None:
    given = game.features.symmetries()
    if len(given.columns) > 1:
        test = symmetries.SymmetryTest(game)
        for columns, actions in list(zip(*given))[1:]:
            if cause := test.counterexample(columns, actions):
                order = np.array2string(actions, threshold=20, separator=", ")
                raise errors.RulesError(
                    f"{game.name}: a false symmetry, which orders the actions {order}: {cause}"
                )


def _check_twin(game: interfaces.Game, count: int, seed: int) -> None:
    """Compares the kernels with their Python twin, until the first random draw.

    The two implementations draw random numbers differently, so their games diverge after that.
    """
    if game.twin is None:
        return
    keywords = game.config.as_dict()
    twin = rules_game.RulesGame(game.twin.__name__, game.twin(**keywords), keywords)
    games, theirs = _RandomGames(game, count, seed), None
    for states in games:
        if theirs is None:
            theirs = twin.start(games.seeds)
        else:
            twin.step(theirs, games.moves[-1])
        is_deterministic = states["rng"] == games.seeds.astype(np.uint64)
        theirs["over"][~is_deterministic], theirs["acting"][~is_deterministic] = True, False
        for what, kernel_value, twin_value in (
            ("who is to move", game.acting(states), twin.acting(theirs)),
            ("the legal actions", game.legal(states), twin.legal(theirs)),
            ("the scores", states["scores"], theirs["scores"]),
            ("an observation", game.observe(states), twin.observe(theirs)),
        ):
            agree = _same(kernel_value, twin_value).reshape(count, -1).all(1) | ~is_deterministic
            games.require(agree, f"the kernels disagree with their Python twin on {what}")
