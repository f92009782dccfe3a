"""Our folder, the log, processes and hosts: what any layer may ask of the machine."""
