"""Tables, figures and an HTML page from run and search folders. Nothing here imports JAX."""

from jaxcomm.report.intervals import Estimate, bootstrap_mean
from jaxcomm.report.writing import write_report

__all__ = ["Estimate", "bootstrap_mean", "write_report"]
