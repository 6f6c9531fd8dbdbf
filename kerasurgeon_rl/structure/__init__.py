"""What a model is made of, and which of its channels must go together."""
