"""Snake players that reason about the board instead of, or on top of, learning."""
