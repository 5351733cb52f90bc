-- A registered client, or the cached copy of a client's metadata document, whose URL is its id.
CREATE TABLE oauth_clients (
    id            text PRIMARY KEY,
    tenant_id     text NOT NULL DEFAULT 'system',
    region        text NOT NULL,
    name          text NOT NULL,
    redirect_uris text NOT NULL, -- joined by spaces, which no URI holds
    secret_hash   bytea,         -- NULL for a public client
    expires_at    timestamptz NOT NULL
);
CREATE INDEX oauth_clients_by_end ON oauth_clients (expires_at);

-- One consent. What it allows is its scopes cut down to its key's, worked out at each call.
CREATE TABLE oauth_grants (
    id           text PRIMARY KEY,
    tenant_id    text NOT NULL REFERENCES tenants,
    region       text NOT NULL,
    secret_id    text NOT NULL REFERENCES key_secrets,
    client_id    text NOT NULL,
    client_name  text NOT NULL,
    redirect_uri text NOT NULL,
    audience     text NOT NULL, -- the origin at which its tokens are good
    scopes       text NOT NULL, -- joined by commas
    challenge    text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    renewed_at   timestamptz,   -- NULL until its code is redeemed
    expires_at   timestamptz NOT NULL
);
CREATE INDEX oauth_grants_by_tenant ON oauth_grants (tenant_id);
CREATE INDEX oauth_grants_by_end ON oauth_grants (expires_at);

CREATE TABLE oauth_tokens (
    hash       bytea PRIMARY KEY, -- SHA-256
    grant_id   text NOT NULL REFERENCES oauth_grants ON DELETE CASCADE,
    tenant_id  text NOT NULL,
    region     text NOT NULL,
    kind       text NOT NULL CHECK (kind IN ('code', 'access', 'refresh')),
    expires_at timestamptz NOT NULL,
    spent_at   timestamptz -- kept, so that a second use is recognised
);
CREATE INDEX oauth_tokens_by_grant ON oauth_tokens (grant_id);
