#include "admission.h"

#include <utlist.h>

#include "fleet.h"
#include "store/gpus.h"
#include "store/observed.h"

/* Those who wait stay due, so that each round sees all of them in the order of their turns. */
#define RECONSIDER_MS 200

/* What one operation was told in this round, all that ask the same need not be asked about. */
struct setback {
    struct bytes wish;
    struct error why;
    struct setback *next;
};

struct demand admission_demand(const struct scheduler *scheduler, const char *runtime,
                               uint64_t memory_mib, uint64_t cpu_count)
{
    const struct scheduler_settings *settings = &scheduler->settings;
    return (struct demand){ runtime, memory_mib, settings->memory_overcommit_percent, cpu_count,
                            settings->cpu_overcommit_percent };
}

/* These two leave *out NULL, and say `why`, if no node will do. */

static int choose_among(struct admission *admission, int64_t operation_id,
                        const struct demand *demand, const struct node_sample *among,
                        const struct candidate **out, struct error *why, struct error *err)
{
    struct scheduler *scheduler = admission->scheduler;
    struct candidate *nodes;
    size_t count;
    if (store_node_candidates(scheduler->db, scheduler->epoch, operation_id, among,
                              admission->arena, &nodes, &count, err) < 0)
        return -1;
    *out = placement_choose(demand, nodes, count, why);
    return 0;
}

/* The best of a few is nearly as good as the best of all, and costs the same in any fleet. */
static int choose(struct admission *admission, int64_t operation_id, const struct demand *demand,
                  const struct candidate **out, struct error *why, struct error *err)
{
    struct node_sample sample;
    if (fleet_sample(admission->scheduler, &sample)) {
        if (choose_among(admission, operation_id, demand, &sample, out, why, err) < 0)
            return -1;
        if (*out && (*out)->has_artifact)
            return 0;
    }
    return choose_among(admission, operation_id, demand, NULL, out, why, err);
}

/* These two return 1 if there is room, 0 and `why` if not, or -1. */

static int place(struct admission *admission, struct due_operation *due, struct error *why,
                 struct error *err)
{
    struct scheduler *scheduler = admission->scheduler;
    Control__Start *start = due->operation->start;
    const Control__Resources *size =
        start->resources ? start->resources : MESSAGE_NEW(admission->arena, control__resources);
    struct demand demand =
        admission_demand(scheduler, start->runtime, size->memory_mib, size->cpu_count);
    demand.gpu_count = size->gpu_count;
    demand.gpu_memory_mib = size->gpu_memory_mib;
    const struct candidate *node;
    if (choose(admission, due->id, &demand, &node, why, err) < 0)
        return -1;
    if (!node)
        return 0;
    due->node_id = node->id;
    if (store_sandbox_place(scheduler->db, due->sandbox_id, node->id, &due->generation, err) < 0)
        return -1;
    if (!node->stand_in && !size->gpu_count)
        return 1;
    if (size->gpu_count &&
        store_gpus_assign(scheduler->db, due->sandbox_id, start, admission->arena, err) < 0)
        return -1;
    start->artifact_id = (char *)node->stand_in ?: start->artifact_id;
    return store_operation_restate(scheduler->db, due->id, due->operation, err) < 0 ? -1 : 1;
}

static int wake(struct admission *admission, const struct due_operation *due, struct error *why,
                struct error *err)
{
    struct scheduler *scheduler = admission->scheduler;
    struct candidate *nodes;
    size_t count;
    if (store_node_candidates(scheduler->db, scheduler->epoch, due->id,
                              &(struct node_sample){ { due->node_id }, 1 }, admission->arena,
                              &nodes, &count, err) < 0)
        return -1;

    struct demand demand = admission_demand(scheduler, "", due->waking_mib, due->waking_cpus);
    if (count > 0 && placement_has_room(&demand, nodes))
        return 1;
    error_format(why, ERR_UNAVAILABLE,
                 "the sandbox stays paused, since its node is full: kill or pause another");
    return 0;
}

/* All that the answer depends on, as bytes. */
static struct bytes wish_of(const struct due_operation *due, struct arena *arena)
{
    Control__Start wish = CONTROL__START__INIT;
    Control__Resources size = CONTROL__RESOURCES__INIT;
    if (due->node_id) {
        size.memory_mib = due->waking_mib;
        size.cpu_count = due->waking_cpus;
        wish.resources = &size;
        wish.artifact_id = arena_printf(arena, "node %s", due->node_id);
    } else {
        const Control__Start *start = due->operation->start;
        wish.resources = start->resources;
        wish.runtime = start->runtime;
        /* One that nodes have refused has fewer to choose from than any other. */
        wish.artifact_id = due->was_refused ? (char *)due->sandbox_id : start->artifact_id;
    }
    return message_pack(arena, &wish.base);
}

static int find_room(struct admission *admission, struct due_operation *due, struct error *why,
                     struct error *err)
{
    struct bytes wish = wish_of(due, admission->arena);
    struct setback *setback;
    LL_FOREACH (admission->setbacks, setback) {
        if (setback->wish.len == wish.len && memcmp(setback->wish.data, wish.data, wish.len) == 0) {
            *why = setback->why;
            return 0;
        }
    }

    int found = due->node_id ? wake(admission, due, why, err) : place(admission, due, why, err);
    if (found == 0) {
        setback = arena_memdup(admission->arena, &(struct setback){ wish, *why }, sizeof *setback);
        LL_PREPEND(admission->setbacks, setback);
    }
    return found;
}

enum admission_outcome admission_decide(struct admission *admission, struct due_operation *due,
                                        struct error *why, struct error *err)
{
    int found = find_room(admission, due, why, err);
    if (found != 0)
        return found < 0 ? ADMISSION_FAILED : ADMITTED;

    bool may_wait = why->code == ERR_UNAVAILABLE && !due->refusal.code &&
                    due->age_ms < admission->scheduler->settings.capacity_wait_ms;
    if (may_wait || due->is_moving || why->code == ERR_LIMIT) {
        admission->waiting++;
        scheduler_wake_in(admission->scheduler, RECONSIDER_MS);
        return KEPT_WAITING;
    }
    if (due->refusal.code) {
        *why = due->refusal;
        /* To the caller, a node's full disk is a full fleet. */
        why->code =
            why->code == ERR_NO_SPACE || why->code == ERR_LIMIT ? ERR_UNAVAILABLE : why->code;
    }
    return TURNED_AWAY;
}
