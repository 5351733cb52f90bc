-- Each is a control.Egress. NULL, like the empty message, is open.

-- What a new sandbox gets unless it brings a policy of its own.
ALTER TABLE tenants ADD COLUMN egress bytea;

-- Set by the API at the start, then by the scheduler when the node confirms a change.
ALTER TABLE sandboxes ADD COLUMN egress bytea;
ALTER TABLE ended_sandboxes ADD COLUMN egress bytea;
