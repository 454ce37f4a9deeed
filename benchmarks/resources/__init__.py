"""Parts that measure memory, storage, and how costs scale with size."""
