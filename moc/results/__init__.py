"""The results that users hold, and how they are chosen from, audited and stored."""
