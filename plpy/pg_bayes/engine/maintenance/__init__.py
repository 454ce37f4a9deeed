"""Work on a whole model: compaction, listing, pruning and export."""
