"""Starting a managed bridge and keeping it running."""
