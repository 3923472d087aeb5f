"""Heads and feet, looked at closely and sculpted on a finer skin."""
