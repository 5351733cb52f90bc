ALTER TABLE nodes
    ADD name             text,
    ADD state            text NOT NULL DEFAULT 'active'
                         CHECK (state IN ('active', 'cordoned', 'draining', 'removed')),
    ADD joined_at        timestamptz NOT NULL DEFAULT now(),
    ADD drain_started_at timestamptz,
    -- Observed, written by the scheduler.
    ADD start_slots      integer NOT NULL DEFAULT 0, -- starts to send it at once; 0: any number
    ADD silent_since     timestamptz,
    ADD problem          text,
    ADD is_foreign       boolean NOT NULL DEFAULT false, -- it belongs to another database
    ADD lost_at          timestamptz;
CREATE UNIQUE INDEX nodes_by_name ON nodes (name) WHERE state <> 'removed';

ALTER TABLE sandboxes ADD cannot_move text; -- why it stays on a draining node

-- Of an image. Nodes that each built one of a name have different artifacts, and any will do.
ALTER TABLE artifacts ADD name text;
CREATE INDEX artifacts_by_name ON artifacts (name) WHERE name IS NOT NULL;

-- Each lets one node join, and is deleted as it does.
CREATE TABLE node_tokens (
    hash       bytea PRIMARY KEY,
    tenant_id  text NOT NULL DEFAULT 'system' REFERENCES tenants,
    region     text NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Sandboxes that a node has, or may have, and that no client can reach there.
CREATE TABLE strays (
    node_id    text NOT NULL REFERENCES nodes,
    sandbox_id text NOT NULL,
    tenant_id  text NOT NULL DEFAULT 'system' REFERENCES tenants,
    region     text NOT NULL,
    generation bigint NOT NULL,
    state      text, -- as the node last reported it
    -- Otherwise it is quarantined: the node knows more of it than this database does.
    is_doomed  boolean NOT NULL,
    tried_at   timestamptz,
    PRIMARY KEY (node_id, sandbox_id)
);
