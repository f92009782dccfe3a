"""Which project a folder belongs to, and keeping its memories with it when that changes."""
