"""Where memories go: one small protocol and its implementations."""
