"""Jobs: what joins training, the run folder and the metrics into one resumable call."""
