"""Readers of stored messages, from jaxcomm or from anywhere else. Nothing here imports JAX."""

from jaxcomm.corpora.corpus import Corpus
from jaxcomm.corpora.formats import read

__all__ = ["Corpus", "read"]
