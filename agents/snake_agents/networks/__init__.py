"""The Q-network and its encoders, which our DQN, the baselines and the champion share."""
