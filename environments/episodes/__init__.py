"""Recorded games: Kaggle's episode files, transcripts of other games, and a viewer for both."""
