CREATE TABLE gpus (
    node_id    text NOT NULL REFERENCES nodes,
    id         text NOT NULL, -- the card's UUID
    tenant_id  text NOT NULL DEFAULT 'system' REFERENCES tenants,
    region     text NOT NULL,
    name       text NOT NULL,
    memory_mib bigint NOT NULL,
    PRIMARY KEY (node_id, id)
);

-- A sandbox holds its GPUs until it ends, paused or not.
ALTER TABLE sandboxes
    ADD gpu_count      integer NOT NULL DEFAULT 0,
    ADD gpu_memory_mib bigint NOT NULL DEFAULT 0, -- the least that each must have
    -- Observed, written by the scheduler.
    ADD gpu_ids        text[], -- of its node
    ADD gpus_since     timestamptz;
CREATE INDEX sandboxes_with_gpus ON sandboxes (node_id) WHERE gpu_count > 0;

CREATE VIEW gpu_holders AS
    SELECT g.*, s.id AS sandbox_id FROM gpus g LEFT JOIN sandboxes s
        ON s.node_id = g.node_id AND s.gpu_count > 0 AND g.id = ANY (s.gpu_ids);

ALTER TABLE tenants ADD max_gpus bigint;

-- A row with GPUs counts nothing else: it is the stretch for which they were held.
ALTER TABLE usage ADD gpu_count integer NOT NULL DEFAULT 0;
