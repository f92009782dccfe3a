"""One module a subject. Its docstring's first line describes it, and its `run(folder)` yields `Figure`s."""
