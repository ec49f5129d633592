"""SARSA and its relatives, and the exact answers to judge them by."""
