"""Fighters that do not learn: scripted players, and Kaggle bots in their own processes."""
