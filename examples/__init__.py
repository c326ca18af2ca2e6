"""Example games, agents, networks and a Kaggle bot, to run and to copy.

Each module is a plugin, as in `--plugin=mrl.examples.othello`. The bot is a folder, whose path
`python -m mrl.examples orbit_bot` prints.
"""
