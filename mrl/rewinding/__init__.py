"""Copies and snapshots of anybody's environment."""
