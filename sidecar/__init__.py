"""Memory across sessions for DeepSeek Harness."""

__version__ = "0.2.0"
