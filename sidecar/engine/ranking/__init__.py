"""From candidates to what is shown. Nothing here knows how they are stored."""
