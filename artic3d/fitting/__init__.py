"""Losses, the optimisation loop and the stages of the fit."""
