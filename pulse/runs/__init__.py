"""What a run is, and its files. The engine that makes one is `executor`."""
