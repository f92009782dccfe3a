"""Real clients, daemons and bridges under a seeded series of faults."""
