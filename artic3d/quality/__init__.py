"""How far each animal, and a whole run, can be trusted."""
