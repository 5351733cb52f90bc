from pathlib import Path

E2E = Path(__file__).resolve().parents[1]
REPO = E2E.parents[1]
