"""Workers that play episodes while an agent learns, and the league of its past versions."""
