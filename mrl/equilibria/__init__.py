"""Games of imperfect information: their trees, exact best responses, and regret minimisation."""
