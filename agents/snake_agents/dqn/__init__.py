"""Our DQN: the learner, its returns and the replay memory."""
