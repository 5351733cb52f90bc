/* One-shot executions and their languages as JSON, for REST and MCP alike. New references. */
#pragma once

#include "core/json.h"
#include "service/execution.h"

/* With a `budget`, in bytes of JSON, longer output is shown by its two ends. 0 shows all. */
json_t *view_execution(const struct execution *execution, size_t budget);
/* The budget is shared. */
json_t *view_batch(const struct execution *executions, size_t count, size_t budget);
json_t *view_languages(const struct language_table *table);
