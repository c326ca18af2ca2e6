"""Expanders, which play a search's moves: one each for compiled games, Python games and models."""
