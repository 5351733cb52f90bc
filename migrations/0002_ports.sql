-- A port without a row is as open as its sandbox's settings say.
CREATE TABLE sandbox_ports (
    sandbox_id text NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    port       integer NOT NULL,
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    access     text NOT NULL CHECK (access IN ('public', 'token', 'slug', 'closed')),
    grant_id   text NOT NULL UNIQUE, -- new at each change of access; the slug, and the token's seed
    PRIMARY KEY (sandbox_id, port)
);

-- Permissions that have ended for good. Every API closes the connections that rest on one.
CREATE TABLE revocations (
    subject   text PRIMARY KEY,
    tenant_id text NOT NULL,
    region    text NOT NULL,
    at        timestamptz NOT NULL DEFAULT now() -- may lie ahead
);
CREATE INDEX revocations_by_time ON revocations (at);

CREATE FUNCTION announce_revocation() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('revoked', CASE WHEN NEW.at <= now() THEN NEW.subject ELSE '' END);
    RETURN NULL;
END $$;
CREATE TRIGGER announce_revoked AFTER INSERT OR UPDATE ON revocations
    FOR EACH ROW EXECUTE FUNCTION announce_revocation();
