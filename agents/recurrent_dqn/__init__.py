"""DQN with a memory, learned on sequences of steps (after Kapturowski et al. 2019)."""
