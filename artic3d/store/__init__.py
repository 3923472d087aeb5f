"""The run folder. No other package knows what lies where in it."""
