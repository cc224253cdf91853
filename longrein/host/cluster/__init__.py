"""The hosts of one sweep or RLlib job as a Ray cluster. docs/cluster.md has an outline."""
