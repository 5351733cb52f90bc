/* The node's metrics. Safe from any thread. */
#pragma once

#include "agent/sandbox.h"
#include "metrics/endpoint.h"

/* The agent must outlive the endpoint. */
struct endpoint_source figures_source(struct agent *agent);

/* In all of these, `failure` is NULL for success. */
void figures_note_order(const Control__Operation *operation, const struct error *failure,
                        int64_t duration_us);
void figures_note_transfer(Control__Transfer__Action action, const struct error *failure);
void figures_note_start(const struct record *record);
void figures_note_end(const char *reason);
/* `kind` is a notice's, such as "oom". */
void figures_note_limit(const char *kind);
void figures_note_scheduler(void);
