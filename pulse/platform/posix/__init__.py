"""Linux, macOS and the BSDs: sessions, signals, pipes and terminals."""
