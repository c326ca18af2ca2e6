"""Multi-agent PPO (Yu et al. 2022), which is plain PPO for one body."""
