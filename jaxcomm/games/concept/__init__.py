"""The concept game of Kobrock et al."""
