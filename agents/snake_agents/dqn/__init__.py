"""Our DQN, and the networks that it shares with the Stable-Baselines3 baseline."""
