-- Columns of type bytea named after a protobuf message hold that message, packed.

-- The programs keep times as numbers.
CREATE FUNCTION millis(bigint) RETURNS interval IMMUTABLE RETURN $1 * interval '1 millisecond';
CREATE FUNCTION millis_in(interval) RETURNS bigint IMMUTABLE RETURN extract(epoch FROM $1) * 1e3;
CREATE FUNCTION unix_ms(timestamptz) RETURNS bigint STABLE RETURN floor(extract(epoch FROM $1) * 1e3);
CREATE FUNCTION unix_us(timestamptz) RETURNS bigint STABLE RETURN extract(epoch FROM $1) * 1e6;
CREATE FUNCTION from_unix_ms(bigint) RETURNS timestamptz STABLE
    RETURN timestamptz 'epoch' + millis($1);
CREATE FUNCTION from_unix_us(bigint) RETURNS timestamptz STABLE
    RETURN timestamptz 'epoch' + $1 * interval '1 microsecond';

CREATE TABLE cluster (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id         text NOT NULL,
    ticket_key bytea NOT NULL -- public; the API derives the private key from its secret
);

CREATE TABLE tenants (
    id         text PRIMARY KEY,
    region     text NOT NULL,
    name       text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Owns what all tenants share: built-in templates, size types and the fleet.
INSERT INTO tenants (id, region, name) VALUES ('system', '*', 'paddock');

CREATE TABLE scheduler_leases (
    region      text PRIMARY KEY,
    tenant_id   text NOT NULL DEFAULT 'system' REFERENCES tenants,
    epoch       bigint NOT NULL,
    backend_pid integer NOT NULL, -- when this session ends, nobody need wait for expires_at
    expires_at  timestamptz NOT NULL
);

CREATE TABLE nodes (
    id              text PRIMARY KEY,
    tenant_id       text NOT NULL DEFAULT 'system' REFERENCES tenants,
    region          text NOT NULL,
    credential_hash bytea NOT NULL,
    control_url     text NOT NULL,
    stream_address  text NOT NULL,
    software        text NOT NULL DEFAULT '',
    cpu_count       integer NOT NULL DEFAULT 0,
    memory_mib      bigint NOT NULL DEFAULT 0,
    runtimes        text[] NOT NULL DEFAULT '{}', -- the first is the default
    journal_cursor  bigint NOT NULL DEFAULT 0,
    ready_epoch     bigint, -- of the scheduler that has caught up with it; NULL while it is silent
    seen_at         timestamptz
);

CREATE TABLE sandbox_types (
    name          text PRIMARY KEY,
    tenant_id     text NOT NULL DEFAULT 'system' REFERENCES tenants,
    region        text NOT NULL DEFAULT '*',
    cpu_count     integer NOT NULL,
    memory_mib    bigint NOT NULL,
    disk_mib      bigint NOT NULL,
    max_processes integer NOT NULL
);

INSERT INTO sandbox_types (name, cpu_count, memory_mib, disk_mib, max_processes) VALUES
    ('small',   1,   512,  2048,  256),
    ('default', 2,  1024,  8192,  512),
    ('large',   4,  4096, 20480, 2048),
    ('xlarge',  8, 16384, 51200, 4096);

CREATE TABLE artifacts (
    id              text NOT NULL,
    tenant_id       text NOT NULL REFERENCES tenants,
    region          text NOT NULL,
    kind            text NOT NULL CHECK (kind IN ('image', 'snapshot')),
    state           text NOT NULL CHECK (state IN ('pending', 'ready', 'discarding')),
    artifact        bytea, -- control.Artifact, once ready
    size_bytes      bigint, -- of a snapshot, once ready
    template        bytea, -- control.Template, for an image
    type            text,  -- these three are the source's, for a snapshot
    resources       bytea, -- control.Resources
    sealed_config   bytea, -- stored.Config, encrypted
    created_at      timestamptz NOT NULL DEFAULT now(),
    unreferenced_at timestamptz,
    PRIMARY KEY (id, region)
);

CREATE TABLE artifact_copies (
    artifact_id text NOT NULL,
    node_id     text NOT NULL REFERENCES nodes,
    tenant_id   text NOT NULL REFERENCES tenants,
    region      text NOT NULL,
    PRIMARY KEY (artifact_id, node_id),
    FOREIGN KEY (artifact_id, region) REFERENCES artifacts ON DELETE CASCADE
);

-- A name for an artifact: a built-in template, or a snapshot.
CREATE TABLE templates (
    id                text PRIMARY KEY,
    tenant_id         text NOT NULL REFERENCES tenants,
    region            text NOT NULL,
    name              text,
    tag               text NOT NULL DEFAULT 'default',
    artifact_id       text NOT NULL,
    source_sandbox_id text,
    created_by        text,
    created_at        timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, region, name, tag),
    FOREIGN KEY (artifact_id, region) REFERENCES artifacts
);
CREATE INDEX templates_by_artifact ON templates (artifact_id);

CREATE TABLE sandboxes (
    -- Intent, written by the API.
    id            text PRIMARY KEY,
    tenant_id     text NOT NULL REFERENCES tenants,
    region        text NOT NULL,
    name          text,
    created_by    text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    template_id   text NOT NULL,
    template_name text,
    artifact_id   text NOT NULL,
    type          text NOT NULL,
    cpu_count     integer NOT NULL,
    memory_mib    bigint NOT NULL,
    resources     bytea NOT NULL, -- control.Resources
    metadata      jsonb NOT NULL,
    sealed_config bytea,          -- stored.Config, encrypted; dropped at the end
    killed_by     text,           -- once set, the sandbox is out of reach
    -- Observed, written by the scheduler.
    node_id       text,
    generation    bigint NOT NULL DEFAULT 0,
    revision      bigint NOT NULL DEFAULT -1,
    state         text NOT NULL DEFAULT 'starting'
                  CHECK (state IN ('starting', 'running', 'paused', 'ended')),
    holds_memory  boolean NOT NULL DEFAULT true,
    status        bytea, -- control.Status
    running_since timestamptz,
    observed_at   timestamptz
);
CREATE UNIQUE INDEX sandboxes_by_name ON sandboxes (tenant_id, region, name)
    WHERE name IS NOT NULL AND killed_by IS NULL;
CREATE INDEX sandboxes_by_age ON sandboxes (tenant_id, created_at, id);
CREATE INDEX sandboxes_by_metadata ON sandboxes USING gin (metadata jsonb_path_ops);
CREATE INDEX sandboxes_by_node ON sandboxes (node_id);
CREATE INDEX sandboxes_by_artifact ON sandboxes (artifact_id);

-- Rows move here by column name, so a column added to `sandboxes` is kept if it is added here too.
CREATE TABLE ended_sandboxes (
    LIKE sandboxes,
    ended_at   timestamptz NOT NULL,
    end_reason text NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX ended_sandboxes_by_age ON ended_sandboxes (tenant_id, created_at, id);
CREATE INDEX ended_sandboxes_by_metadata ON ended_sandboxes USING gin (metadata jsonb_path_ops);
CREATE INDEX ended_sandboxes_by_end ON ended_sandboxes (ended_at);

CREATE TABLE sandbox_events (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    sandbox_id text NOT NULL,
    at         timestamptz NOT NULL,
    level      text NOT NULL,
    kind       text NOT NULL,
    message    text NOT NULL,
    PRIMARY KEY (sandbox_id, id)
);

CREATE TABLE operations (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id       text NOT NULL,
    region          text NOT NULL,
    sandbox_id      text NOT NULL,
    kind            text NOT NULL,
    operation       bytea NOT NULL, -- control.Operation
    artifact_id     text,           -- kept from collection until the operation is done
    request_id      text NOT NULL,
    idempotency_key text,
    request_hash    bytea,
    created_at      timestamptz NOT NULL DEFAULT now(),
    deadline_at     timestamptz, -- NULL: tried until it is answered
    state           text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'sent', 'done')),
    ever_sent       boolean NOT NULL DEFAULT false,
    not_before      timestamptz,
    refused_by      text[] NOT NULL DEFAULT '{}',
    error_code      integer, -- enum error_code; until done, that of the last refusal
    error_message   text,
    done_at         timestamptz
);
CREATE INDEX operations_queued ON operations (region, id) WHERE state = 'queued';
CREATE INDEX operations_open ON operations (sandbox_id, id) WHERE state <> 'done';
CREATE INDEX operations_by_end ON operations (done_at) WHERE state = 'done';
CREATE UNIQUE INDEX operations_by_key ON operations (tenant_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- Only wake-ups: whoever listens also looks at the table now and then.
CREATE FUNCTION announce_operation() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM pg_notify('operation_queued', NEW.region);
    ELSE
        PERFORM pg_notify('operation_done', NEW.id::text);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER announce_queued AFTER INSERT ON operations
    FOR EACH ROW EXECUTE FUNCTION announce_operation();
CREATE TRIGGER announce_done AFTER UPDATE OF state ON operations
    FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION announce_operation();
