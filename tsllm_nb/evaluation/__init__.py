"""The parts of `compare`: what is fitted, how it is scored, and what the scores allow us to say."""
