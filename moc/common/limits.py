"""The largest input that moc accepts. ``docs/limits.md`` gives the reasons."""

ROWS = 10_000_000
COLUMNS = 5_000
CELLS = 500_000_000
LEVELS = 100_000
EVALUATIONS = 1_000_000
EVALUATED_CELLS = 100_000_000
POPULATION = 10_000
SHARED_ACTIONS = 20
USER_OBJECTIVES = 10
READ_CELLS = 50_000_000  # cells in one table of a parsed model
PROGRAMMED_LEAVES = 20_000
MAGNITUDE = 1e100


def enforce(amount: int, limit: int, what: str, remedy: str) -> None:
    if amount > limit:
        raise ValueError(f"{amount:,} {what} is above the limit of {limit:,}. {remedy}")
