"""Speakers, listeners and the channel between them. Nothing here knows any game."""
