"""Games, and the frames that an agent sees of them."""
