"""The store that any number of bridges share: PostgreSQL with pgvector. It needs the extra `postgres`."""
