/* The scheduler's metrics. Its own thread notes them, and the endpoint's reads them. */
#pragma once

#include "control.pb-c.h"
#include "metrics/endpoint.h"

/* Call before any other. `region` must outlive the endpoint. */
struct endpoint_source figures_begin(const char *region);

void figures_note_standing(bool has_database, bool is_leader);
void figures_note_term(void);
void figures_begin_round(void);
void figures_end_round(void);

/* `failure` is NULL for success. `age_ms` is counted from when the API asked for it. */
void figures_note_operation(const Control__Operation *operation, const struct error *failure,
                            int64_t age_ms);
/* An order that a node refused, or else did not answer. */
void figures_note_retry(bool was_refused);
void figures_note_loss(void);
