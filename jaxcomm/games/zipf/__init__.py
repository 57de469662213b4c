"""The Zipf game of Chaabouni et al. (2019)."""
