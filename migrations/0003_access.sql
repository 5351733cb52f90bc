-- A quota of NULL is none.
ALTER TABLE tenants
    ADD max_running        bigint,
    ADD max_paused         bigint,
    ADD max_cpus           bigint,
    ADD max_memory_mib     bigint,
    ADD max_snapshot_bytes bigint,
    ADD max_timeout_s      bigint,
    ADD audits_commands    boolean NOT NULL DEFAULT false,
    ADD deleted_at         timestamptz;

-- Who owns things and what they may do. A key outlives its secrets.
CREATE TABLE api_keys (
    id           text PRIMARY KEY,
    tenant_id    text NOT NULL REFERENCES tenants,
    region       text NOT NULL,
    name         text NOT NULL,
    preset       text,
    scopes       text[] NOT NULL, -- '*' is every scope, future ones too
    own_only     boolean NOT NULL,
    sandbox_name text,
    rate_limit   bigint,          -- requests a minute
    no_quota     boolean NOT NULL,
    expires_at   timestamptz,
    created_by   text,
    created_at   timestamptz NOT NULL DEFAULT now(),
    revoked_at   timestamptz
);
CREATE INDEX api_keys_by_age ON api_keys (tenant_id, created_at, id);

-- Rows stay for ever, so that bootstrap cannot register a revoked secret again.
CREATE TABLE key_secrets (
    id         text PRIMARY KEY,
    key_id     text NOT NULL REFERENCES api_keys,
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    hash       bytea NOT NULL UNIQUE, -- SHA-256: secrets are random, so a slow hash adds nothing
    hint       text NOT NULL,         -- its last characters
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ends_at    timestamptz            -- by expiry, rotation or revocation; only ever moves earlier
);
CREATE INDEX key_secrets_by_key ON key_secrets (key_id);

CREATE FUNCTION schedule_secret_end() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO revocations (subject, tenant_id, region, at)
    VALUES ('secret:' || NEW.id, NEW.tenant_id, NEW.region, NEW.ends_at)
    ON CONFLICT (subject) DO UPDATE SET at = excluded.at;
    RETURN NULL;
END $$;
CREATE TRIGGER schedule_end AFTER INSERT OR UPDATE OF ends_at ON key_secrets
    FOR EACH ROW WHEN (NEW.ends_at IS NOT NULL) EXECUTE FUNCTION schedule_secret_end();

-- Each secret gets a token of its own for a sandbox. These are the ones that were handed out.
CREATE TABLE token_holders (
    sandbox_id text NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    secret_id  text NOT NULL REFERENCES key_secrets,
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    PRIMARY KEY (sandbox_id, secret_id)
);

-- Unlogged, so that counting a request never waits for the disk. A crash forgives one minute.
CREATE UNLOGGED TABLE request_counts (
    key_id text PRIMARY KEY,
    second bigint NOT NULL,   -- Unix time
    counts integer[] NOT NULL -- of that second and the 59 before it, newest first
) WITH (fillfactor = 50);

-- Counts `cost` requests and returns 0, or counts none and returns the seconds until they fit.
CREATE FUNCTION spend_requests(spender text, cost integer, allowance bigint) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    this_second bigint := floor(extract(epoch FROM clock_timestamp()));
    recent integer[];
    total bigint := cost;
BEGIN
    INSERT INTO request_counts AS c VALUES (spender, this_second, array_fill(0, '{60}'))
    ON CONFLICT (key_id) DO UPDATE SET second = greatest(c.second, this_second), counts =
        (array_fill(0, ARRAY[least(greatest(this_second - c.second, 0), 60)::integer])
         || c.counts)[1:60]
    RETURNING counts INTO recent;

    FOR age IN 0..59 LOOP
        total := total + recent[age + 1];
        IF total > allowance THEN
            RETURN 60 - age;
        END IF;
    END LOOP;
    UPDATE request_counts SET counts[1] = counts[1] + cost WHERE key_id = spender;
    RETURN 0;
END $$;

CREATE TABLE audit (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    at          timestamptz NOT NULL DEFAULT clock_timestamp(),
    tenant_id   text NOT NULL,
    region      text NOT NULL,
    key_id      text,          -- NULL: the sandbox, or its port, is open to anybody
    via         text,          -- 'key', 'token' or 'grant:<id>'
    request_id  text NOT NULL,
    action      text NOT NULL,
    sandbox_id  text,
    subject     text NOT NULL, -- a program's name or a path, never contents or environment
    command     text,          -- the whole line, for a tenant that audits_commands
    outcome     text,          -- 'ok' or an error's name; NULL if the API did not live to see it
    duration_ms bigint,
    PRIMARY KEY (at, id)
) PARTITION BY RANGE (at);
CREATE TABLE audit_default PARTITION OF audit DEFAULT;
CREATE INDEX audit_by_sandbox ON audit (sandbox_id, at);
CREATE INDEX audit_by_tenant ON audit (tenant_id, at);

-- A stretch for which a sandbox ran. One that still runs is in sandboxes.running_since.
CREATE TABLE usage (
    since      timestamptz NOT NULL,
    at         timestamptz NOT NULL, -- when it stopped
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    key_id     text NOT NULL,
    sandbox_id text NOT NULL,
    metadata   jsonb NOT NULL,
    cpu_count  integer NOT NULL,
    memory_mib bigint NOT NULL
) PARTITION BY RANGE (at);
CREATE TABLE usage_default PARTITION OF usage DEFAULT;
CREATE INDEX usage_by_tenant ON usage (tenant_id, at);

-- Gives a table a partition for this week and the next two, and drops those that ended by `cutoff`.
-- Whatever cannot be done at once is left for the next call: requests must not queue behind this.
CREATE FUNCTION turn_partitions(parent text, cutoff timestamptz) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '50ms' SET timezone = 'UTC' AS $$
DECLARE
    week timestamptz;
    part text;
BEGIN
    FOR ahead IN 0..2 LOOP
        week := date_trunc('week', now()) + ahead * interval '1 week';
        part := parent || to_char(week, '_YYYYMMDD');
        CONTINUE WHEN to_regclass(part) IS NOT NULL;
        BEGIN
            EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES FROM (%L) TO (%L)',
                           part, parent, week, week + interval '1 week');
        EXCEPTION WHEN check_violation OR duplicate_table THEN
            NULL; -- that week has begun in the default partition, or another region was faster
        END;
    END LOOP;

    FOR part IN SELECT inhrelid::regclass FROM pg_inherits WHERE inhparent = parent::regclass LOOP
        IF to_date(substring(part FROM '\d{8}$'), 'YYYYMMDD') + 7 <= cutoff THEN
            EXECUTE format('DROP TABLE IF EXISTS %s', part);
        END IF;
    END LOOP;
EXCEPTION WHEN lock_not_available THEN
    NULL;
END $$;

SELECT turn_partitions('audit', '-infinity'), turn_partitions('usage', '-infinity');
