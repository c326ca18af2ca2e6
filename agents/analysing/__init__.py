"""Asks fighters what they think of positions, and grades the moves of whole games."""
