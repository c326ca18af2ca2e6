"""Bootstrapped DQN with randomised prior functions (Osband et al. 2018)."""
