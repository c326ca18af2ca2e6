"""The adapter from Python rules to `Game`, and checks and statistics from random play."""
