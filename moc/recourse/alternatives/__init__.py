"""Further plans, worked out beforehand, for a reader who cannot do all that the letter asks.

``stops`` says which values each feature may stop at, ``search`` combines them, and ``selection``
keeps the Pareto front of the rows that pass: those that no other undercuts in every move.
"""
