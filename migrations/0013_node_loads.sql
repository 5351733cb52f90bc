-- What a node's sandboxes hold, so that a placement need not add them up.
ALTER TABLE nodes
    ADD held_mib  bigint NOT NULL DEFAULT 0,
    ADD held_cpus bigint NOT NULL DEFAULT 0;

CREATE FUNCTION book_load(sandbox sandboxes, sign integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF sandbox.node_id IS NOT NULL AND sandbox.holds_memory THEN
        UPDATE nodes SET held_mib = held_mib + sign * sandbox.memory_mib,
            held_cpus = held_cpus + sign * sandbox.cpu_count * (sandbox.state <> 'paused')::integer
        WHERE id = sandbox.node_id;
    END IF;
END $$;

CREATE FUNCTION follow_load() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM book_load(OLD, -1), book_load(NEW, 1);
    RETURN NULL;
END $$;

CREATE TRIGGER load_added AFTER INSERT ON sandboxes
    FOR EACH ROW WHEN (NEW.node_id IS NOT NULL) EXECUTE FUNCTION follow_load();
CREATE TRIGGER load_removed AFTER DELETE ON sandboxes
    FOR EACH ROW EXECUTE FUNCTION follow_load();
CREATE TRIGGER load_changed AFTER UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.node_id, OLD.holds_memory, OLD.state = 'paused', OLD.memory_mib, OLD.cpu_count)
        IS DISTINCT FROM
        (NEW.node_id, NEW.holds_memory, NEW.state = 'paused', NEW.memory_mib, NEW.cpu_count))
    EXECUTE FUNCTION follow_load();

UPDATE nodes SET (held_mib, held_cpus) = (
    SELECT coalesce(sum(memory_mib), 0), coalesce(sum(cpu_count) FILTER (WHERE state <> 'paused'), 0)
    FROM sandboxes WHERE node_id = nodes.id AND holds_memory);
