"""From a question to an answer: read only what it needs, rank, and check the disk again."""
