"""What the two games of Bosc's paper have in common."""

from jaxcomm.settings import Settings

KEPT_LENGTHS = (1, 6)
"""The paper analyses the runs whose mean message length lies within these bounds."""

SETTINGS = Settings(
    speaker="transformer",
    listener="transformer",
    speaker_width=32,
    listener_width=32,
    max_length=8,
    learning_rate=3e-4,
    beta2=0.99,
)
