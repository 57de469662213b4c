"""Trained runs, loaded from their folder: transcripts, and agents that speak and listen."""
