"""Parts that measure prediction quality on the test splits."""
