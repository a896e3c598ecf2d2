"""The functions behind metrics and rewards, in metres, seconds and radians. NaN means nothing to measure."""
