"""Photos, hints and the demo ensemble."""
