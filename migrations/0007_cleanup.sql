-- added_metadata: the part of `metadata` that was not given at create, and so may change.
-- cleanup_by, cleanup_cause: who last set out to clean the sandbox up, and why.
ALTER TABLE sandboxes
    ADD added_metadata jsonb NOT NULL DEFAULT '{}',
    ADD cleanup_by     text,
    ADD cleanup_cause  text;
ALTER TABLE ended_sandboxes
    ADD added_metadata jsonb NOT NULL DEFAULT '{}',
    ADD cleanup_by     text,
    ADD cleanup_cause  text;

CREATE TABLE cleanup_policies (
    tenant_id  text NOT NULL REFERENCES tenants,
    name       text NOT NULL,
    region     text NOT NULL, -- '*': all
    metadata   jsonb NOT NULL CHECK (metadata <> '{}'),
    every_s    integer NOT NULL,
    created_by text NOT NULL REFERENCES api_keys, -- it runs for as long as this key is valid
    PRIMARY KEY (tenant_id, name)
);

-- A policy's latest run in each region.
CREATE TABLE cleanup_runs (
    tenant_id text NOT NULL,
    name      text NOT NULL,
    region    text NOT NULL,
    at        timestamptz NOT NULL,
    after_us  bigint, -- these two say how far it has come, and are NULL once it is over
    after_id  text,
    killed    integer NOT NULL,
    spared    integer NOT NULL,
    overdue   integer NOT NULL,
    PRIMARY KEY (tenant_id, name, region),
    FOREIGN KEY (tenant_id, name) REFERENCES cleanup_policies ON DELETE CASCADE
);
