"""Proximal policy optimisation, for one body or a team."""
