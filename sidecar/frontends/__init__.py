"""The commands, the page and `/memory`. Each parses, calls an operation and renders its reply."""
