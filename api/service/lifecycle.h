/* Timers, pause, resume and kill. Each returns once the node has done it. */
#pragma once

#include "service/sandbox.h"

#define MAX_TIMER_S (366 * 24 * 3600)
#define DEFAULT_TIMEOUT_S 300
#define DEFAULT_RETENTION_S (7 * 24 * 3600)

/* The timers that create and retime share. The choices are those of control.Expiry. */
struct timer_args {
    struct maybe_int timeout_s;
    struct maybe_int on_timeout;
    struct maybe_int idle_timeout_s;
    struct maybe_int on_idle;
    struct maybe_int max_lifetime_s;
    struct maybe_int paused_retention_s;
    struct maybe_bool auto_resume;
    struct maybe_bool idle_waits;
};

extern const char *const expiry_names[];
const char *expiry_name(Control__Expiry expiry);

/* Rows of a field table for all of them but auto_resume, given where the struct lies. */
/* clang-format off */
#define TIMER_FIELD(at, name, member, help, ...)                                                   \
    { name, FIELD_SECONDS, (at) + offsetof(struct timer_args, member), help, .max = MAX_TIMER_S,   \
      __VA_ARGS__ }
#define EXPIRY_FIELD(at, member, help)                                                             \
    { #member, FIELD_CHOICE, (at) + offsetof(struct timer_args, member), help,                     \
      .choices = expiry_names }
#define TIMER_FIELDS(at)                                                                           \
    TIMER_FIELD(at, "ttl_seconds", timeout_s, "Seconds from now until the deadline.",              \
                .rest_name = "timeout"),                                                           \
    EXPIRY_FIELD(at, on_timeout, "What the deadline does. pause_disk keeps files only."),          \
    TIMER_FIELD(at, "idle_timeout_seconds", idle_timeout_s,                                        \
                "Seconds without a command, file call or connection until it is idle; 0: never."), \
    EXPIRY_FIELD(at, on_idle, "What idleness does."),                                              \
    { "idle_waits_for_commands", FIELD_BOOL, (at) + offsetof(struct timer_args, idle_waits),       \
      "Whether a command that nobody watches keeps it from being idle. It needs a deadline." },    \
    TIMER_FIELD(at, "max_lifetime_seconds", max_lifetime_s,                                        \
                "Seconds from creation until it is killed, paused or not; 0: never."),             \
    RETENTION_FIELD(at)
#define RETENTION_FIELD(at, ...)                                                                   \
    { "paused_retention_seconds", FIELD_SECONDS,                                                   \
      (at) + offsetof(struct timer_args, paused_retention_s),                                      \
      "Seconds for which it is kept while paused; 0: until it is killed.", .max = UINT32_MAX,      \
      .rest_name = "pausedRetentionSeconds", .null_is_zero = true, __VA_ARGS__ }
/* clang-format on */

struct retime_args {
    const char *sandbox_id;
    struct timer_args timers;
    struct maybe_int at_least_s; /* only for a keepalive */
};

struct pause_args {
    const char *sandbox_id;
    struct maybe_bool memory;
};

struct connect_args {
    const char *sandbox_id;
    struct maybe_int timeout_s;
    struct maybe_bool memory;
};

/* The first four take struct retime_args; kill takes struct sandbox_args. */
extern const struct action sandbox_retime_action, sandbox_timeout_action;
extern const struct action sandbox_keepalive_action, sandbox_retention_action;
extern const struct action sandbox_pause_action, sandbox_connect_action, sandbox_kill_action;

static inline bool policy_drops_memory(const Control__Policy *policy)
{
    return policy->on_deadline == CONTROL__EXPIRY__PAUSE_DISK ||
           policy->on_idle == CONTROL__EXPIRY__PAUSE_DISK;
}

/* Traffic never reboots a sandbox, so auto-resume after such a pause could not be honoured. */
int policy_check_waking(const Control__Policy *policy, struct error *err);

/* Changes the timers that are set, and restarts the idle one. */
int sandbox_retime(struct call *call, const struct retime_args *args, struct sandbox *out,
                   struct error *err);
/* ERR_CONFLICT if it is paused already. */
int sandbox_pause(struct call *call, const struct pause_args *args, struct error *err);
/* The same, but one that is paused already is left so. */
int sandbox_hold(struct call *call, const struct pause_args *args, struct sandbox *out,
                 struct error *err);
/* Resumes it if it is paused, and otherwise only extends its deadline. */
int sandbox_connect(struct call *call, const struct connect_args *args, struct sandbox *out,
                    bool *resumed, struct error *err);
/*
 * For traffic that found the sandbox paused: resumes it and refreshes *sandbox if its policy
 * allows, else ERR_PAUSED. Any number of callers may do so at once. It has its own audit row.
 */
int sandbox_wake(struct call *call, struct sandbox *sandbox, struct error *err);
/* Access ends at once. If the node cannot be reached, it is told when it returns. */
int sandbox_kill(struct call *call, const struct sandbox_args *args, struct error *err);
/* Commits the kill of a sandbox that this call made, and does not wait for the node. */
int sandbox_abandon(struct call *call, const char *id, struct error *err);
