"""Parts that measure the cost of writes to an attached table."""
