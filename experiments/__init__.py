"""The papers' studies. `docs/papers.md` says how to run them, and what they found."""
