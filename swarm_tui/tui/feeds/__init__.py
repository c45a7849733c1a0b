"""What a transcript shows: the session's state, as blocks."""
