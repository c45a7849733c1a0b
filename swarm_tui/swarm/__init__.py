"""Board swarms: posts, claims, votes and rounds."""
