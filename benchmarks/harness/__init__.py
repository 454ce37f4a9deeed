"""Infrastructure that all parts share: databases, workloads, timers and Markdown output."""
