"""The attribute-value game of Chaabouni et al. (2020)."""
