"""Tasks that need no labels. What they teach the backbone is kept, and their heads are not."""
