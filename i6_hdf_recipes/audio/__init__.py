"""Reading recordings, and the codecs of stored audio."""
