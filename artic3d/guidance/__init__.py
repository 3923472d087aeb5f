"""Diffusion guidance: one prior, one sampler (DASS), and its three uses."""
