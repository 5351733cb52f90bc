/* What this API counts of its own work. Safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "core/app.h"

/* `action` is NULL for a request that reached no route, and `status` 0 if it got no reply. */
void figures_note_request(const char *action, unsigned status, int64_t duration_us);
/* `failure` is NULL for success. */
void figures_note_tool(const char *tool, const struct error *failure);

void figures_expose(struct buffer *out, struct app *app);
