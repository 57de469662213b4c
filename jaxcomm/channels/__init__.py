"""Channels, which turn a speaker's logits into a message and carry it to the listener."""
