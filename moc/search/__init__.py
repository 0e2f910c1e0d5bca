"""What answers any ``Problem``.

Solvers propose rows, an archive keeps those that were scored, and a finish polishes the best.
``run.py`` drives all three.
"""
