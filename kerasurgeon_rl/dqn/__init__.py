"""Deep Q-learning: recipe, network, replay, learner, loop and run folder."""
