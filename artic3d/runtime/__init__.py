"""Devices, processes, compiled kernels, the model hub, progress, errors and safe writing."""
