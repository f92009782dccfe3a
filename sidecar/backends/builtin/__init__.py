"""What is particular to a bridge with our extension."""
