"""Bosc's reconstruction game."""
