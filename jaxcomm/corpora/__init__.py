"""Readers of stored messages, from jaxcomm or from anywhere else. Nothing here imports JAX."""

from jaxcomm.corpora.corpus import Corpus
from jaxcomm.corpora.formats import read
from jaxcomm.corpora.table import from_table

__all__ = ["Corpus", "from_table", "read"]
