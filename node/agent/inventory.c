#include "agent/inventory.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/thread.h"
#include "build/builder.h"

Control__Artifact *inventory_artifact(const struct artifact *artifact, struct arena *arena)
{
    Control__Artifact *out = MESSAGE_NEW(arena, control__artifact);
    out->id = arena_strdup(arena, artifact->id);
    out->format = artifact->format;
    out->runtime = arena_strdup(arena, artifact->runtime);
    out->runtime_version = arena_strdup(arena, artifact->runtime_version);
    out->has_memory = artifact->has_memory;
    out->size_bytes = artifact->size_bytes;
    out->base_id = arena_strdup(arena, artifact->is_saved ? artifact->template_id : "");
    return out;
}

static Control__Template *describe_template(const struct artifact *artifact, struct arena *arena)
{
    Control__Template *out = MESSAGE_NEW(arena, control__template);
    out->name = arena_strdup(arena, artifact->name);
    out->artifact = inventory_artifact(artifact, arena);
    out->description = arena_strdup(arena, artifact->description);
    out->user = arena_strdup(arena, artifact->user);
    out->workdir = arena_strdup(arena, artifact->workdir);
    out->type = arena_strdup(arena, artifact->type);
    out->gpu_count = artifact->gpu_count;
    out->env = ARENA_NEW(arena, char *, artifact->env_count);
    for (; out->n_env < artifact->env_count; out->n_env++)
        out->env[out->n_env] = arena_strdup(arena, artifact->env[out->n_env]);
    return out;
}

static int add_templates(struct agent *agent, Control__Inventory *out, struct arena *arena,
                         struct error *err)
{
    struct artifact_list list = { 0 };
    if (artifact_list_templates(agent->folder->artifacts, &list, err) < 0)
        return -1;
    out->templates = ARENA_NEW(arena, Control__Template *, list.count);
    for (; out->n_templates < list.count; out->n_templates++)
        out->templates[out->n_templates] = describe_template(list.items[out->n_templates], arena);
    artifact_list_clear(&list);
    return 0;
}

static void add_runtimes(struct agent *agent, Control__Inventory *out, struct arena *arena)
{
    while (instance_host_runtime(agent->host, out->n_runtimes))
        out->n_runtimes++;
    out->runtimes = ARENA_NEW(arena, char *, out->n_runtimes);
    out->runtime_versions = ARENA_NEW(arena, char *, out->n_runtimes);
    out->n_runtime_versions = out->n_runtimes;
    for (size_t i = 0; i < out->n_runtimes; i++) {
        const struct runtime_abilities *runtime = instance_host_runtime(agent->host, i);
        out->runtimes[i] = arena_strdup(arena, runtime->name);
        out->runtime_versions[i] = arena_strdup(arena, runtime->version);
    }
}

static void add_gpus(const struct gpus *gpus, Control__Inventory *out, struct arena *arena)
{
    while (gpus_at(gpus, out->n_gpus))
        out->n_gpus++;
    out->gpus = ARENA_NEW(arena, Control__Gpu *, out->n_gpus);
    for (size_t i = 0; i < out->n_gpus; i++) {
        const struct nvml_card *card = gpus_at(gpus, i);
        out->gpus[i] = MESSAGE_NEW(arena, control__gpu);
        out->gpus[i]->id = arena_strdup(arena, card->uuid);
        out->gpus[i]->name = arena_strdup(arena, card->name);
        out->gpus[i]->memory_mib = card->memory_bytes >> 20;
    }
}

static void add_sandboxes(struct agent *agent, Control__Inventory *out, struct arena *arena)
{
    out->sandboxes = ARENA_NEW(arena, Control__Status *, HASH_COUNT(agent->sandboxes));
    for (struct sandbox *sandbox = agent->sandboxes; sandbox; sandbox = sandbox->hh.next) {
        out->last_operation_id = MAX(out->last_operation_id, sandbox->record.operation_id);
        if (sandbox->record.state != CONTROL__STATE__ENDED)
            out->sandboxes[out->n_sandboxes++] = record_status(&sandbox->record, arena);
    }
}

Control__Inventory *inventory_take(struct agent *agent, struct arena *arena, struct error *err)
{
    Control__Inventory *out = MESSAGE_NEW(arena, control__inventory);
    out->software = "paddock-node " PADDOCK_VERSION;
    out->cpu_count = get_nprocs();
    out->memory_mib = agent->config->memory_mib ? (uint64_t)agent->config->memory_mib
                                                : (uint64_t)get_phys_pages() * getpagesize() / MIB;
    /* Enough that a worker never idles. The scheduler keeps the rest, and lets tenants take turns.
     */
    out->start_slots = 2 * agent_worker_count(agent->config);
    out->storage = depot_describe(&agent->config->storage, arena);
    add_runtimes(agent, out, arena);
    add_gpus(agent->gpus, out, arena);
    uint64_t stamp = artifact_templates_stamp(agent->folder->artifacts);
    if (add_templates(agent, out, arena, err) < 0)
        return NULL;

    WITH_LOCK(&agent->lock);
    add_sandboxes(agent, out, arena);
    if (builder_take_stock(agent->builder, out, arena, err) < 0)
        return NULL;
    /* Read last, so that it covers the end of every sandbox that the list leaves out. */
    out->journal_end = journal_end(agent->folder->journal);
    agent->templates_stamp = stamp;
    agent->was_greeted = true;
    return out;
}

bool inventory_has_changed(struct agent *agent)
{
    uint64_t stamp = artifact_templates_stamp(agent->folder->artifacts);
    WITH_LOCK(&agent->lock);
    return !agent->was_greeted || stamp != agent->templates_stamp;
}
