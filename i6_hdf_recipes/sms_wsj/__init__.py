"""The SMS-WSJ corpus of reverberant two-speaker mixtures, with random access."""
