"""What a model is: its notation, and the compiled code that runs it."""
