-- A token may admit several nodes, as those of a DaemonSet, which share one secret.
ALTER TABLE node_tokens ADD COLUMN nodes_left integer NOT NULL DEFAULT 1;
