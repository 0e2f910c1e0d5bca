"""The user's data: its columns, its encoding as one float matrix, and its statistics."""
