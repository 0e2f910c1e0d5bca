"""The solvers that look inside a read model. ``docs/proofs.md`` gives the method."""
