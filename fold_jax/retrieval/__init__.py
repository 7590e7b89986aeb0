"""Template libraries, exact search and the confidence of a hit."""
