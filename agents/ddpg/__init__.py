"""Deterministic policy gradients for continuous actions: DDPG, and TD3 as a setting of it."""
