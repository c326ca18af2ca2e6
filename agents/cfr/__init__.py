"""Counterfactual regret minimisation, on a whole tree or by sampling."""
