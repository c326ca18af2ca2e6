"""What DDPG, TD3 and SAC share: a policy and Q-critics that learn from a replay."""
