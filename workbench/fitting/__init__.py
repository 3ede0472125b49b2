"""What is done to one equation on one data set: tuning its numbers and testing its stability."""
