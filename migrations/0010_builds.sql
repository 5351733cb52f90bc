-- A template that a tenant builds. Its tags are rows of `templates`.
CREATE TABLE template_names (
    id         text PRIMARY KEY,
    tenant_id  text NOT NULL REFERENCES tenants,
    region     text NOT NULL,
    name       text NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (tenant_id, name)
);

CREATE TABLE builds (
    id           text PRIMARY KEY,
    tenant_id    text NOT NULL REFERENCES tenants,
    region       text NOT NULL,
    -- A build outlives its name, so that what its node still reports is recorded and collected.
    name_id      text REFERENCES template_names ON DELETE SET NULL,
    tags         text[] NOT NULL,
    type         text NOT NULL,
    runtime      text NOT NULL,
    resources    bytea NOT NULL, -- control.Resources
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    status       text NOT NULL DEFAULT 'waiting'
                 CHECK (status IN ('waiting', 'building', 'ready', 'error')),
    sandbox_id   text UNIQUE,
    operation_id bigint,
    image_id     text, -- the imported artifact that it stands on
    failed_step  text,
    failure      text,
    finished_at  timestamptz
);
CREATE INDEX builds_by_name ON builds (name_id, created_at);
CREATE INDEX builds_by_image ON builds (image_id) WHERE image_id IS NOT NULL;

CREATE TABLE build_logs (
    build_id  text NOT NULL REFERENCES builds ON DELETE CASCADE,
    number    integer NOT NULL, -- from 0, without gaps
    tenant_id text NOT NULL,
    region    text NOT NULL,
    at        timestamptz NOT NULL,
    level     text NOT NULL,
    step      text NOT NULL,
    message   text NOT NULL,
    PRIMARY KEY (build_id, number)
);

-- Uploads, for a day. They are here so that any API can take one and any node can ask for it.
CREATE TABLE build_files (
    id          text PRIMARY KEY,
    tenant_id   text NOT NULL,
    region      text NOT NULL,
    name_id     text NOT NULL REFERENCES template_names ON DELETE CASCADE,
    hash        text NOT NULL,
    size_bytes  bigint NOT NULL DEFAULT 0,
    piece_count integer, -- once it is whole
    created_at  timestamptz NOT NULL DEFAULT now(),
    used_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX build_files_by_hash ON build_files (name_id, hash);
CREATE INDEX build_files_by_tenant ON build_files (tenant_id);

CREATE TABLE build_pieces (
    file_id   text NOT NULL REFERENCES build_files ON DELETE CASCADE,
    number    integer NOT NULL,
    tenant_id text NOT NULL,
    region    text NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (file_id, number)
);
ALTER TABLE build_pieces ALTER data SET STORAGE EXTERNAL; -- most are compressed already

ALTER TABLE templates
    ADD name_id  text REFERENCES template_names ON DELETE CASCADE,
    ADD build_id text REFERENCES builds;
CREATE INDEX templates_by_name_id ON templates (name_id) WHERE name_id IS NOT NULL;
CREATE INDEX templates_by_build ON templates (build_id) WHERE build_id IS NOT NULL;

-- The image below a build, and below every snapshot that descends from it.
ALTER TABLE artifacts ADD root_id text;
CREATE INDEX artifacts_by_root ON artifacts (root_id) WHERE root_id IS NOT NULL;
