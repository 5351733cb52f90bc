#include "gpu/gpus.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "gpu/cdi.h"
#include "gpu/driver_files.h"

#define MEASURE_EVERY_MS 2000

struct gpu {
    struct nvml_card card;
    json_t *edits;
    atomic_uint busy_percent;
    atomic_uint_fast64_t used_bytes;
};

struct gpus {
    struct nvml *nvml;
    struct gpu *items;
    size_t count;

    pthread_t meter; /* a card in trouble can keep the driver from answering for long */
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool is_metered;
};

static size_t list_len(const char *list)
{
    size_t count = 0;
    for (const char *at = list + strspn(list, ", "); *at; at += strspn(at, ", "), count++)
        at += strcspn(at, ", ");
    return count;
}

bool gpu_ids_overlap(const char *ids, const char *others)
{
    for (const char *at = ids; *at; at += strspn(at, ",")) {
        size_t len = strcspn(at, ",");
        if (text_lists(others, at, len))
            return true;
        at += len;
    }
    return false;
}

/* ---- Finding ---- */

static int add_card(struct gpus *gpus, unsigned index, const struct gpu_config *config,
                    const json_t *specs, struct error *err)
{
    struct gpu *gpu = &gpus->items[gpus->count];
    auto_free char *number = xasprintf("%u", index);
    if (nvml_describe(gpus->nvml, index, &gpu->card, err) < 0)
        return -1;
    if (!text_equal(config->wanted, "all") && !gpu_ids_overlap(gpu->card.uuid, config->wanted) &&
        !gpu_ids_overlap(number, config->wanted))
        return 0;

    gpu->edits = cdi_edits(specs, gpu->card.uuid) ?: cdi_edits(specs, number);
    if (!gpu->edits && json_array_size(specs))
        return error_set(err, ERR_NOT_FOUND,
                         "the CDI files lack GPU %u: run `nvidia-ctk cdi generate`", index);
    if (!gpu->edits)
        gpu->edits = driver_files_edits(gpus->nvml, &gpu->card, config->driver_root ?: "", err);
    if (!gpu->edits)
        return -1;
    gpus->count++;
    log_info("GPU %u: %s with %" PRIu64 " MiB, by %s", index, gpu->card.name,
             gpu->card.memory_bytes >> 20, json_array_size(specs) ? "CDI" : "the driver's files");
    return 0;
}

/* Unless the operator named them, a card that cannot be used keeps nothing else from running. */
static int add_cards(struct gpus *gpus, const struct gpu_config *config, struct error *err)
{
    bool wants_all = text_equal(config->wanted, "all");
    unsigned count;
    gpus->nvml = nvml_open(config->driver_root ?: "", err);
    json_auto_t *specs = gpus->nvml ? cdi_load(config->cdi_folders, err) : NULL;
    if (!specs || nvml_count(gpus->nvml, &count, err) < 0) {
        if (wants_all && err->code != ERR_NOT_FOUND)
            log_error("no GPU is offered: %s", err->message);
        return wants_all ? 0 : -1;
    }

    gpus->items = xcalloc(count + 1, sizeof *gpus->items);
    for (unsigned index = 0; index < count; index++) {
        if (add_card(gpus, index, config, specs, err) == 0)
            continue;
        if (!wants_all)
            return -1;
        log_error("GPU %u is not offered: %s", index, err->message);
    }
    if (!wants_all && gpus->count < list_len(config->wanted))
        return error_set(err, ERR_INVALID, "only %zu of '%s' were found", gpus->count,
                         config->wanted);
    return 0;
}

/* ---- Measuring ---- */

static bool rest(struct gpus *gpus)
{
    WITH_LOCK(&gpus->lock);
    if (gpus->is_metered)
        deadline_wait(&gpus->stopped, &gpus->lock, deadline_in(MEASURE_EVERY_MS));
    return gpus->is_metered;
}

static void *measure(void *argument)
{
    struct gpus *gpus = argument;
    do {
        for (struct gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
            unsigned busy_percent = 0;
            uint64_t used_bytes = 0;
            struct error err;
            if (nvml_measure(gpus->nvml, &gpu->card, &busy_percent, &used_bytes, &err) < 0)
                log_debug("measure GPU %u: %s", gpu->card.index, err.message);
            gpu->busy_percent = busy_percent;
            gpu->used_bytes = used_bytes;
        }
    } while (rest(gpus));
    return NULL;
}

static bool stop_measuring(struct gpus *gpus)
{
    WITH_LOCK(&gpus->lock);
    bool was_metered = gpus->is_metered;
    gpus->is_metered = false;
    pthread_cond_signal(&gpus->stopped);
    return was_metered;
}

struct gpu_usage gpus_usage(const struct gpus *gpus, const char *ids)
{
    struct gpu_usage usage = { 0 };
    for (size_t i = 0; gpus && *ids && i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (!gpu_ids_overlap(gpu->card.uuid, ids))
            continue;
        usage.busy_percent += gpu->busy_percent / (double)list_len(ids);
        usage.memory_used += gpu->used_bytes;
        usage.memory_total += gpu->card.memory_bytes;
    }
    return usage;
}

/* ---- The rest ---- */

struct gpus *gpus_find(const struct gpu_config *config, struct error *err)
{
    struct gpus *gpus = xmalloc(sizeof *gpus);
    *gpus = (struct gpus){ .lock = PTHREAD_MUTEX_INITIALIZER };
    deadline_cond_init(&gpus->stopped);
    if (!text_is_empty(config->wanted) && !text_equal(config->wanted, "none") &&
        add_cards(gpus, config, err) < 0) {
        error_format_wrap(err, "--gpus");
        gpus_free(gpus);
        return NULL;
    }
    gpus->is_metered = gpus->count > 0;
    if (gpus->is_metered)
        gpus->meter = thread_start("gpus", measure, gpus);
    return gpus;
}

void gpus_free(struct gpus *gpus)
{
    if (!gpus)
        return;
    if (stop_measuring(gpus))
        pthread_join(gpus->meter, NULL);
    for (size_t i = 0; i < gpus->count; i++)
        json_decref(gpus->items[i].edits);
    free(gpus->items);
    nvml_close(gpus->nvml);
    free(gpus);
}

const struct nvml_card *gpus_at(const struct gpus *gpus, size_t index)
{
    return gpus && index < gpus->count ? &gpus->items[index].card : NULL;
}

json_t *gpus_edits(const struct gpus *gpus, const char *ids, struct error *err)
{
    json_auto_t *edits = json_array();
    size_t found = 0;
    for (size_t i = 0; gpus_at(gpus, i); i++) {
        if (!gpu_ids_overlap(gpus->items[i].card.uuid, ids))
            continue;
        json_array_extend(edits, gpus->items[i].edits);
        found++;
    }
    if (found == list_len(ids))
        return json_incref(edits);
    error_format(err, ERR_UNAVAILABLE, "the node no longer offers all of the GPUs %s", ids);
    return NULL;
}
