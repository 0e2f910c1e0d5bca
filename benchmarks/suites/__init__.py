"""Each suite has ``cases``, which lists calls that return records, and ``summarise``."""
