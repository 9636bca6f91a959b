"""Evidence in, the cause of a hang out."""
