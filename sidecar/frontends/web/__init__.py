"""The page that `dsh-memory ui` opens."""
