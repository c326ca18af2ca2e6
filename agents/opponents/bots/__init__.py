"""Runs Kaggle-style bot files as fighters, each in a separate process."""
