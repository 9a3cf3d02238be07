"""What runs in worker processes: RQ entry points, the clock and their supervisor."""
