"""Users' agents: any `acme.Actor` becomes one that every command can run."""
