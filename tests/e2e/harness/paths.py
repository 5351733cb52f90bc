import os
from pathlib import Path

E2E = Path(__file__).resolve().parents[1]
REPO = E2E.parents[1]
CACHE = Path(os.environ.get("PADDOCK_CACHE_DIR", "/var/cache/paddock"))
