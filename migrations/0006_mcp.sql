-- MCP calls that have lasted a moment, so that a cancellation finds them from any replica.
CREATE UNLOGGED TABLE pending_calls (
    request_id   text PRIMARY KEY,
    tenant_id    text NOT NULL,
    region       text NOT NULL,
    handle       bytea NOT NULL, -- a digest of the credential, the client and its id for the call
    began_at     timestamptz NOT NULL,
    leased_until timestamptz NOT NULL
);
CREATE INDEX pending_calls_by_handle ON pending_calls (handle);
CREATE INDEX pending_calls_by_lease ON pending_calls (leased_until);

-- A sandbox's public URL. The slug reaches the port on our own edge; a relayed tunnel also has a
-- cloudflared in front of that, run by whichever API holds the lease.
CREATE TABLE tunnels (
    sandbox_id   text PRIMARY KEY REFERENCES sandboxes ON DELETE CASCADE,
    tenant_id    text NOT NULL,
    region       text NOT NULL,
    port         integer NOT NULL,
    slug         text NOT NULL UNIQUE,
    relayed      boolean NOT NULL,
    keeper       text,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    relay_url    text,
    relay_fault  text
);

-- A sandbox that an agent makes again under a name takes after the last one.
CREATE INDEX ended_sandboxes_by_name ON ended_sandboxes (tenant_id, name, created_at)
    WHERE name IS NOT NULL;
