"""Workers that play batches of episodes while an agent learns, and the league of its past selves."""
