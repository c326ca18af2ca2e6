"""NashConv by OpenSpiel's own code, for policies on its information-state tensors."""

import numpy as np
import pyspiel
from open_spiel.python import policy as policy_lib
from open_spiel.python.algorithms import exploitability


def table_of(name, probabilities):
    """Returns a game with turns, and the table of `probabilities(tensors, masks, seats)` in it.

    The tensors are those of the game as it is loaded, also where its seats move at once.
    """
    game = pyspiel.load_game(name)
    at_once = game.get_type().dynamics == pyspiel.GameType.Dynamics.SIMULTANEOUS
    in_turns = pyspiel.convert_to_turn_based(game) if at_once else game
    table = policy_lib.TabularPolicy(in_turns)
    seats = np.array([state.current_player() for state in table.states])
    states = [_with_joint_moves(game, x.history()) if at_once else x for x in table.states]
    tensors = np.array([x.information_state_tensor(seat) for x, seat in zip(states, seats)], "f")
    tensors = tensors.reshape(len(states), *game.information_state_tensor_shape())
    found = np.asarray(probabilities(tensors, table.legal_actions_mask, seats), np.float64)
    table.action_probability_array[:] = found / found.sum(1, keepdims=True)
    return in_turns, table


def _with_joint_moves(game, history):
    state = game.new_initial_state()
    while len(history) >= (count := game.num_players() if state.is_simultaneous_node() else 1):
        move, history = history[:count], history[count:]
        state.apply_actions(move) if state.is_simultaneous_node() else state.apply_action(*move)
    return state


def gains(name, probabilities):
    """Returns what each seat gains by a best response."""
    game, table = table_of(name, probabilities)
    found = exploitability.nash_conv(game, table, return_only_nash_conv=False, use_cpp_br=True)
    return found.player_improvements


def of_run(name, run):
    """Returns the NashConv of a run that `agents.load` has opened."""
    return gains(
        name, lambda x, masks, seats: run.predict(x, masks, seats=seats).probabilities
    ).sum()
