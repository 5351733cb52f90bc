/* Freezing, saving and salvaging. */
#include "artifact/draft.h"
#include "base/log.h"
#include "instance/internal.h"

static void note_frozen(struct instance *instance, bool frozen)
{
    struct error err;

    pthread_mutex_lock(&instance->lock);
    bool changed = instance->record.frozen != frozen;
    instance->record.frozen = frozen;
    /* A full disk is just when freezing must work, so it does not depend on the record. */
    if (changed && instance_remember(instance, &err) < 0)
        log_warn("instance %s: %s", instance->id, err.message);
    pthread_mutex_unlock(&instance->lock);
}

static int set_frozen(struct instance *instance, bool frozen, struct error *err)
{
    struct runtime *runtime = instance->driver->runtime;
    instance_rouse(instance);
    if ((frozen ? runtime->ops->freeze : runtime->ops->thaw)(runtime, &instance->machine, err) < 0)
        return -1;
    note_frozen(instance, frozen);
    return 0;
}

int instance_freeze(struct instance *instance, struct error *err)
{
    return set_frozen(instance, true, err);
}

int instance_thaw(struct instance *instance, struct error *err)
{
    return set_frozen(instance, false, err);
}

static struct artifact *commit(struct instance *instance, struct draft *draft, bool memory,
                               struct error *err)
{
    char secret[INSTANCE_SECRET_SIZE] = "";
    if (memory)
        instance_secret(instance, secret);

    struct instance_record *record = &instance->record;
    struct artifact saved = {
        .template_id = record->template_id,
        .runtime = record->runtime,
        .runtime_version = record->runtime_version,
        .has_memory = memory,
        .guest_secret = secret,
        .resources = record->resources,
    };
    return draft_commit(draft, &saved, err);
}

static int write_files(struct instance *instance, const struct instance_save *save, const char *dir,
                       int cancel_fd, struct error *err)
{
    struct runtime *runtime = instance->driver->runtime;
    const struct machine *machine = &instance->machine;
    uint64_t size_mib = machine->resources.memory_mib + runtime->ops->disk_bytes(machine) / MIB;
    struct patience patience = patience_for_mib(size_mib, cancel_fd);
    bool ends_frozen = instance->record.frozen || save->stay_frozen;

    instance_rouse(instance);
    /* What it did after the saved moment would be done a second time on resuming. */
    if (ends_frozen && instance_freeze(instance, err) < 0)
        return -1;
    if (runtime->ops->save(runtime, machine, dir, save->memory, patience, err) < 0)
        return -1;
    if (ends_frozen && save->memory)
        return 0; /* only a save of the disk alone may have let it run */
    /* Before the flush, which a running machine need not wait for. */
    return set_frozen(instance, ends_frozen, err);
}

struct artifact *instance_save(struct instance *instance, const struct instance_save *save,
                               int cancel_fd, struct error *err)
{
    const struct runtime_abilities *abilities = &instance->driver->abilities;
    if (save->memory && !abilities->saves_memory) {
        error_format(err, ERR_UNSUPPORTED, "the %s runtime cannot save memory, only the disk",
                     abilities->name);
        return NULL;
    }

    auto_draft struct draft draft = { 0 };
    if (draft_begin(instance->host->artifacts, save->artifact_id, &draft, err) < 0)
        return NULL;

    bool was_frozen = instance->record.frozen;
    struct artifact *artifact = NULL;
    if (write_files(instance, save, draft.dir, cancel_fd, err) == 0)
        artifact = commit(instance, &draft, save->memory, err);
    if (artifact)
        return artifact;

    struct error undo;
    draft_release(&draft); /* first, in case it filled the disk */
    /* Thawing waits for the save that was given up, and whoever cancels is about to kill. */
    if (err->code != ERR_CANCELLED && set_frozen(instance, was_frozen, &undo) < 0)
        log_warn("instance %s, after a failed save: %s", instance->id, undo.message);
    return NULL;
}

struct artifact *instance_salvage(struct instance *instance, const char *artifact_id,
                                  struct error *err)
{
    const struct runtime_ops *ops = instance->driver->runtime->ops;
    if (!ops->salvage) {
        error_format(err, ERR_UNSUPPORTED, "the disk of a running %s sandbox ends with it",
                     ops->name);
        return NULL;
    }

    auto_draft struct draft draft = { 0 };
    if (cgroup_kill(instance->machine.cgroup, err) < 0 ||
        draft_begin(instance->host->artifacts, artifact_id, &draft, err) < 0 ||
        ops->salvage(&instance->machine, draft.dir, err) < 0)
        return NULL;
    return commit(instance, &draft, false, err);
}
