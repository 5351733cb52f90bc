-- When a transfer first found the store away. Cleared by one that succeeds, and by a new drain.
ALTER TABLE stored_artifacts ADD failing_since timestamptz;
