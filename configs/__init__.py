"""The presets, shipped inside the wheel as `artic3d.configs`."""
