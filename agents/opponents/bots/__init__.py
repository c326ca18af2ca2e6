"""Kaggle-style files as fighters, each in a process of its own."""
