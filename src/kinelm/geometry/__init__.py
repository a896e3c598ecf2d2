"""Pure functions on bodies, rotations and frames. Metres, right-handed, Z up, floor at z = 0."""
