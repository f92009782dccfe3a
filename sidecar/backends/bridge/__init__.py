"""The client for any bridge that speaks GoodMemory's HTTP contract."""
