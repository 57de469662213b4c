"""Bosc's discrimination game."""
