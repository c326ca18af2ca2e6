"""Whole games in the format of Kaggle's episode files."""
