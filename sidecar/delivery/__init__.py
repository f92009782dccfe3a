"""The durable queue, ordered delivery and the write-before-read barrier."""
