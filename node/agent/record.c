#include "agent/record.h"

#include <dirent.h>
#include <unistd.h>

#include "agent/slots.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/text.h"
#include "record.pb-c.h"

#define COPY_TEXT(field, text) text_copy(field, sizeof(field), text)

struct policy policy_of_message(const Control__Policy *message)
{
    if (!message)
        return (struct policy){ 0 };
    return (struct policy){
        .idle_timeout_s = message->idle_timeout_s,
        .max_lifetime_s = message->max_lifetime_s,
        .paused_retention_s = message->paused_retention_s,
        .on_deadline = message->on_deadline,
        .on_idle = message->on_idle,
        .auto_resume = message->auto_resume,
        .kept = message->kept,
        .idle_waits_for_commands = message->idle_waits_for_commands,
    };
}

static Control__Policy *policy_message(const struct policy *policy, struct arena *arena)
{
    Control__Policy *message = MESSAGE_NEW(arena, control__policy);
    message->idle_timeout_s = policy->idle_timeout_s;
    message->max_lifetime_s = policy->max_lifetime_s;
    message->paused_retention_s = policy->paused_retention_s;
    message->on_deadline = policy->on_deadline;
    message->on_idle = policy->on_idle;
    message->auto_resume = policy->auto_resume;
    message->kept = policy->kept;
    message->idle_waits_for_commands = policy->idle_waits_for_commands;
    return message;
}

struct resources resources_of_message(const Control__Resources *message)
{
    if (!message)
        return (struct resources){ 0 };
    return (struct resources){
        .cpu_count = message->cpu_count,
        .max_processes = message->max_processes,
        .memory_mib = message->memory_mib,
        .disk_mib = message->disk_mib,
    };
}

static Control__Resources *resources_message(const struct resources *resources, struct arena *arena)
{
    Control__Resources *message = MESSAGE_NEW(arena, control__resources);
    message->cpu_count = resources->cpu_count;
    message->max_processes = resources->max_processes;
    message->memory_mib = resources->memory_mib;
    message->disk_mib = resources->disk_mib;
    return message;
}

void record_enter(struct record *record, Control__State state)
{
    if (record->state != state)
        record->changed_ms = clock_unix_ms();
    record->state = state;
    record->work.is_final &= state == CONTROL__STATE__PAUSED;
    record->memory_kept = record->frozen = false;
    record->owed_pause = CONTROL__EXPIRY__KILL;
    record->instance_id[0] = record->image_id[0] = record->detail[0] = '\0';
    record->transit_from[0] = '\0';
}

void record_end(struct record *record, const char *reason, const char *detail)
{
    record_enter(record, CONTROL__STATE__ENDED);
    COPY_TEXT(record->end_reason, reason);
    COPY_TEXT(record->detail, detail);
}

void record_revise(struct record *record)
{
    /* Following the clock, it also outranks revisions of which this node has lost the record. */
    record->revision = MAX(record->revision + 1, (uint64_t)clock_unix_ms());
}

Control__Status *record_status(const struct record *record, struct arena *arena)
{
    Control__Status *status = MESSAGE_NEW(arena, control__status);
    status->sandbox_id = arena_strdup(arena, record->id);
    status->generation = record->generation;
    status->revision = record->revision;
    status->state = record->state;
    status->runtime = arena_strdup(arena, record->runtime);
    status->policy = policy_message(&record->policy, arena);
    status->deadline_ms = record->deadline_ms;
    status->timeout_s = record->timeout_s;
    status->changed_ms = record->changed_ms;
    status->memory_kept = record->memory_kept;
    status->frozen = record->frozen;
    status->was_warm = record->was_warm;
    status->work = work_message(&record->work, arena);
    status->image_id = arena_strdup(arena, record->image_id);
    status->started_ms = record->started_ms;
    status->transit_from = arena_strdup(arena, record->transit_from);
    status->end_reason = arena_strdup(arena, record->end_reason);
    /* It may have been cut in the middle of a character, which a database would refuse. */
    size_t detail_len = utf8_whole_len(record->detail, strlen(record->detail));
    status->detail = arena_memdup(arena, record->detail, detail_len);
    return status;
}

int record_write(int dir, const struct record *record, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    Wire__Fault outcome = fault_of_error(&record->outcome);
    Record__Sandbox stored = RECORD__SANDBOX__INIT;
    stored.format = RECORD_FORMAT;
    stored.status = record_status(record, &arena);
    stored.resources = resources_message(&record->resources, &arena);
    stored.egress = (Control__Egress *)record->egress;
    stored.gpu_ids = (char *)record->gpu_ids;
    stored.started_ms = record->started_ms;
    stored.instance_id = (char *)record->instance_id;
    stored.image_id = (char *)record->image_id;
    stored.owed_pause = record->owed_pause;
    stored.is_unreported = record->is_unreported;
    stored.operation_id = record->operation_id;
    stored.outcome = record->outcome.code ? &outcome : NULL;
    if (slots_write(dir, record->id, message_pack(&arena, &stored.base), err) < 0)
        return error_wrap(err, "record the sandbox");
    return 0;
}

void record_remove(int dir, const char *id)
{
    unlinkat(dir, id, 0);
}

static void fill_record(struct record *record, const Record__Sandbox *stored)
{
    const Control__Status *status = stored->status;
    *record = (struct record){
        .generation = status->generation,
        .revision = status->revision,
        .state = status->state,
        .policy = policy_of_message(status->policy),
        .deadline_ms = status->deadline_ms,
        .changed_ms = status->changed_ms,
        .memory_kept = status->memory_kept,
        .frozen = status->frozen,
        .was_warm = status->was_warm,
        .work = work_of_message(status->work),
        .resources = resources_of_message(stored->resources),
        .egress = stored->egress,
        .timeout_s = status->timeout_s,
        .started_ms = stored->started_ms,
        .owed_pause = stored->owed_pause,
        .is_unreported = stored->is_unreported,
        .operation_id = stored->operation_id,
    };
    COPY_TEXT(record->id, status->sandbox_id);
    COPY_TEXT(record->runtime, status->runtime);
    COPY_TEXT(record->end_reason, status->end_reason);
    COPY_TEXT(record->detail, status->detail);
    COPY_TEXT(record->transit_from, status->transit_from);
    COPY_TEXT(record->gpu_ids, stored->gpu_ids);
    COPY_TEXT(record->instance_id, stored->instance_id);
    COPY_TEXT(record->image_id, stored->image_id);
    fault_check(stored->outcome, &record->outcome);
}

struct record record_of_arrival(const Control__Arrival *arrival)
{
    Record__Sandbox stored = RECORD__SANDBOX__INIT;
    stored.status = arrival->status;
    stored.resources = arrival->resources;
    stored.egress = arrival->egress;
    stored.started_ms = arrival->status->started_ms;
    stored.image_id = arrival->status->image_id;

    struct record record;
    fill_record(&record, &stored);
    record.state = CONTROL__STATE__PAUSED; /* the database shows one in transit as running */
    return record;
}

enum error_code record_refusal(const struct record *record)
{
    return *record->transit_from ? ERR_UNAVAILABLE : ERR_PAUSED;
}

int record_read(int dir, const char *id, struct arena *arena, struct record *out, struct error *err)
{
    struct bytes packed;
    if (slots_read(dir, id, arena, &packed, err) < 0)
        return -1;
    const Record__Sandbox *stored =
        message_unpack(arena, &record__sandbox__descriptor, packed, err);
    if (stored && stored->format > RECORD_FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "%s has format %u, and this version reads up to %d",
                         id, stored->format, RECORD_FORMAT);
    if (!stored || !stored->status || strcmp(stored->status->sandbox_id, id) != 0)
        return error_set(err, ERR_INTERNAL, "%s is damaged", id);
    fill_record(out, stored);
    return 0;
}

static int is_record(const struct dirent *entry)
{
    return id_is_valid(entry->d_name);
}

int record_for_each(int dir, void (*visit)(const struct record *record, void *context),
                    void *context, struct error *err)
{
    auto_free struct dirent **entries = NULL;
    int count = scandirat(dir, ".", &entries, is_record, NULL), result = 0;
    if (count < 0)
        return error_system(err, "list the sandbox records");

    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        auto_arena struct arena arena = { 0 };
        struct record record;
        if (result < 0)
            continue;
        if (record_read(dir, entry->d_name, &arena, &record, err) == 0)
            visit(&record, context);
        else if (err->code == ERR_NOT_FOUND)
            record_remove(dir, entry->d_name);
        else
            result = error_wrap(err, "read the sandbox records");
    }
    return result;
}
