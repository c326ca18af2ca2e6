"""MuZero: planning in a model that is learned from an environment's steps."""
