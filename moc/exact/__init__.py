"""The solvers that look inside a parsed model. ``docs/proofs.md`` gives the method."""
