"""The runtimes without Paddock, as baselines."""
