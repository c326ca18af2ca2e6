"""What a network is told beside its observation: its seat, and its earlier turns in the game.

Shapes: B games, D numbers in a flat observation, and A actions. Exported bots carry this module.
"""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Context:
    """Lays out a network's input: the flat observation, the seat one-hot, and then the *memory*.

    The memory holds the seat's earlier turns, the latest first, and zeros for those it has not had.

    Attributes:
        observation_size: D.
        num_actions: A.
        num_seats: The number of seats, or 0 if the network is not told its own.
        history: The number of earlier turns in the memory.
        history_actions: Whether each turn's observation is followed by its action, one-hot.
    """

    observation_size: int
    num_actions: int
    num_seats: int = 0
    history: int = 0
    history_actions: bool = False

    @property
    def memory_size(self) -> int:
        return self.history * (self.observation_size + self.num_actions * self.history_actions)

    @property
    def size(self) -> int:
        """The number of inputs that follow the observation."""
        return self.num_seats + self.memory_size

    def inputs(self, flat: np.ndarray, seats: np.ndarray, memory: np.ndarray | None) -> np.ndarray:
        """Returns the inputs for observations [B, D] and seats [B]. A first turn has no memory."""
        if not self.size:
            return flat
        inputs = np.zeros((len(flat), self.observation_size + self.size), np.float32)
        inputs[:, : self.observation_size] = flat
        if self.num_seats:
            inputs[np.arange(len(flat)), self.observation_size + np.asarray(seats)] = 1
        if memory is not None:
            inputs[:, self.observation_size + self.num_seats :] = memory
        return inputs

    def memory_after(self, inputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Returns the next turn's memory, given this turn's inputs and its actions [B]."""
        seen, earlier = np.split(inputs, [self.observation_size], 1)
        blank = np.zeros((len(seen), self.num_actions * self.history_actions), np.float32)
        turns = np.concatenate([seen, blank, earlier[:, self.num_seats :]], 1)
        return self.with_actions(turns[:, : self.memory_size], actions)

    def with_actions(self, memory: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Returns a copy of a memory in which the latest turn's actions are `actions` [B]."""
        memory, first = memory.copy(), self.observation_size
        if self.history and self.history_actions:
            one_hot = np.reshape(actions, (-1, 1)) == np.arange(self.num_actions)
            memory[:, first : first + self.num_actions] = one_hot
        return memory
