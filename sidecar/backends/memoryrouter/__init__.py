"""The hosted MemoryRouter API."""
