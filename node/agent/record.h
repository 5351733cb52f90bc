/* All that the node remembers of a sandbox across its own restarts. An ended one's is a tombstone.
 */
#pragma once

#include "control.pb-c.h"
#include "instance/instance.h"
#include "wire/message.h"
#include "wire/work.h"

#define RECORD_FORMAT 1
#define SANDBOX_ID_SIZE 64

/* control.Policy, as a value. */
struct policy {
    uint32_t idle_timeout_s, max_lifetime_s, paused_retention_s;
    Control__Expiry on_deadline, on_idle;
    bool auto_resume, kept, idle_waits_for_commands;
};

struct record {
    /* As in control.Status. */
    char id[SANDBOX_ID_SIZE];
    uint64_t generation, revision;
    Control__State state;
    char runtime[32];
    struct policy policy;
    int64_t deadline_ms, changed_ms;
    bool memory_kept, frozen, was_warm;
    char end_reason[32];
    char detail[512];
    struct work work;
    char transit_from[INSTANCE_ID_SIZE];

    struct resources resources;
    char gpu_ids[GPU_IDS_SIZE];
    const Control__Egress *egress; /* borrowed; NULL is open */
    uint32_t timeout_s;            /* the latest that was asked for */
    int64_t started_ms;
    char instance_id[INSTANCE_ID_SIZE]; /* while running or frozen */
    char image_id[ARTIFACT_ID_SIZE];    /* while paused and not frozen */
    Control__Expiry owed_pause;         /* unless KILL: frozen only until it can be saved so */
    bool is_unreported;                 /* this status may still be missing from the journal */

    uint64_t operation_id; /* the last one applied */
    struct error outcome;  /* its code is 0 if that one succeeded */
};

struct policy policy_of_message(const Control__Policy *message);
struct resources resources_of_message(const Control__Resources *message);

void record_enter(struct record *record, Control__State state);
void record_end(struct record *record, const char *reason, const char *detail);
/* Call once before a changed record is stored or shown. */
void record_revise(struct record *record);
/* A copy in `arena`. */
Control__Status *record_status(const struct record *record, struct arena *arena);

/* Borrows from `arrival`, which must have a status. */
struct record record_of_arrival(const Control__Arrival *arrival);
/* What streams are told while it is paused. */
enum error_code record_refusal(const struct record *record);

/* These block. `dir` is the folder of records. */

int record_write(int dir, const struct record *record, struct error *err);
/* `out` borrows from `arena`. ERR_NOT_FOUND if it was never written in full. */
int record_read(int dir, const char *id, struct arena *arena, struct record *out,
                struct error *err);
void record_remove(int dir, const char *id);
/* A record is valid during its visit. Fails on one that is damaged or of a newer format, and
 * leaves it alone. */
int record_for_each(int dir, void (*visit)(const struct record *record, void *context),
                    void *context, struct error *err);
