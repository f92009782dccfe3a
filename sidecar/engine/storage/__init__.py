"""Where records and their indexes are kept: one protocol, and a folder for each store."""
