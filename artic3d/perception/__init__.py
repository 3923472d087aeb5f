"""From photos to observations: DINO features, masks and part clusters."""
