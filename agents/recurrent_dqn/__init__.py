"""DQN with a memory, learned on stretches of episodes (after Kapturowski et al. 2019)."""
