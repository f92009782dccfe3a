"""What is particular to GoodMemory."""
