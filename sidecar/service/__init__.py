"""What the product does: capture, recall, memories and imports, behind one table of operations."""
