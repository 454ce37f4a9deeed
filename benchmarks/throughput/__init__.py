"""Parts that measure the time of scoring, training and evaluation."""
