"""Running the mirror: health, checks, replay, tokens, and the table of every kind of task."""
