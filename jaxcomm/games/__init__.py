"""The Game protocol, and for each game its data generator, input encoders and score."""
