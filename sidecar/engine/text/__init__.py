"""From text to what is searched: passages, terms and vectors."""
