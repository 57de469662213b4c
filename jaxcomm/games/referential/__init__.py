"""The Lewis referential game."""
