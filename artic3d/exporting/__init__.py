"""Files made from a fitted run."""
