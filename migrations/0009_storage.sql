ALTER TABLE nodes
    ADD storage          text, -- names its object store; nodes that share one have the same
    ADD runtime_versions text[] NOT NULL DEFAULT '{}';

-- Observed, written by the scheduler.
ALTER TABLE sandboxes
    ADD image_id     text,                           -- its pause image
    ADD in_transit   boolean NOT NULL DEFAULT false, -- saved for a move; clients see it as running
    -- Its node was sent an order that consumes the image, and has not answered since.
    ADD may_be_awake boolean NOT NULL DEFAULT false,
    ADD is_arriving  boolean NOT NULL DEFAULT false, -- its node may not know of it yet
    ADD moving_to    text,                           -- the node that is fetching its image
    ADD move_after   timestamptz;
ALTER TABLE ended_sandboxes ADD image_id text, ADD may_be_awake boolean;
CREATE INDEX sandboxes_by_image ON sandboxes (image_id) WHERE image_id IS NOT NULL;
CREATE INDEX sandboxes_on_the_move ON sandboxes (region)
    WHERE in_transit OR is_arriving OR moving_to IS NOT NULL;

-- What is in an object store, or on its way in or out. A row precedes the upload, so that nothing
-- there is unknown, and outlasts the erasure.
CREATE TABLE stored_artifacts (
    id              text NOT NULL, -- of an artifact, or a pause image
    region          text NOT NULL,
    storage         text NOT NULL,
    tenant_id       text NOT NULL,
    state           text NOT NULL DEFAULT 'wanted' CHECK (state IN ('wanted', 'stored', 'erasing')),
    is_damaged      boolean NOT NULL DEFAULT false, -- as a fetch found; it is uploaded again
    base_id         text,                           -- the image below it, once stored
    node_id         text,                           -- that has it to upload
    is_sent         boolean NOT NULL DEFAULT false,
    due_at          timestamptz NOT NULL DEFAULT now(),
    problem         text, -- why the last transfer failed
    unreferenced_at timestamptz,
    PRIMARY KEY (id, region, storage)
);
CREATE INDEX stored_artifacts_by_base ON stored_artifacts (base_id);
CREATE INDEX stored_artifacts_pending ON stored_artifacts (region)
    WHERE state <> 'stored' OR is_damaged;

-- Those that a node could fetch.
CREATE VIEW whole_artifacts AS
    SELECT a.id, a.region, a.storage, a.is_damaged OR coalesce(base.is_damaged, false) AS is_damaged
    FROM stored_artifacts a LEFT JOIN stored_artifacts base
        ON (base.id, base.region, base.storage) = (a.base_id, a.region, a.storage)
    WHERE a.state = 'stored' AND (a.base_id IS NULL OR base.state = 'stored');
