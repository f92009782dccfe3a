"""The built-in memory engine: a bridge that keeps exchanges verbatim in SQLite and recalls passages of them."""
