/* The rules of a sandbox's timers, as pure functions. Times are Unix milliseconds. */
#pragma once

#include "agent/record.h"

#define TIMER_NEVER INT64_MAX

struct timer {
    int64_t due_ms;
    Control__Expiry action;
    const char *reason; /* as in Status.end_reason; a pause that is owed has none */
    bool is_idle;       /* so activity may yet call it off */
};

/* What the record does not say. */
struct timer_context {
    int64_t active_ms;      /* when the sandbox was last in use */
    int64_t pause_after_ms; /* no pause is due before this, because one has failed */
    bool only_lifetime;     /* an operation is pending that may change the others */
};

/* The timer that runs out first. Of two at the same moment, the lifetime or else the gentler. */
struct timer timers_next(const struct record *record, const struct timer_context *context);

/* How long to wait after this many pauses in a row have failed. */
int64_t timers_retry_delay_ms(unsigned failures);

/* These change nothing if they fail, with ERR_INVALID. */
int timers_begin(struct record *record, const Control__Start *start, int64_t now_ms,
                 struct error *err);
int timers_change(struct record *record, const Control__Retime *retime, int64_t now_ms,
                  struct error *err);

/* Moves a deadline, if there is one, to no sooner than `timeout_s` from now. */
void timers_extend(struct record *record, uint32_t timeout_s, int64_t now_ms);
/* Restarts a deadline, if there is one: with `timeout_s`, or for 0 with the one last asked for. */
void timers_restart(struct record *record, uint32_t timeout_s, int64_t now_ms);
