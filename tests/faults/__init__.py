"""The seeded fault suite. docs/reliability.md describes it; tests/e2e/test_faults.py runs it."""
