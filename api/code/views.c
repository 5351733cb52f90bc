#include "code/views.h"

#include <string.h>

#include "base/encoding.h"
#include "base/text.h"
#include "guest.pb-c.h"
#include "mcp/excerpt.h"

static json_t *view_output(struct bytes output, size_t budget, bool *is_cut)
{
    if (!budget || !output.len)
        return json_of_bytes(output.len ? output.data : "", output.len);

    auto_excerpt struct excerpt excerpt = { .budget = budget, .keeps_tail = true };
    auto_buffer struct buffer shown = { 0 };
    excerpt_take(&excerpt, 0, output);
    *is_cut |= excerpt_show(&excerpt, true, &shown).is_cut;
    return json_of_bytes(buffer_text(&shown), shown.len);
}

/* For output that a JSON string cannot carry. A model has no use for it. */
static json_t *view_exact_bytes(struct bytes output, size_t budget)
{
    if (budget || utf8_is_valid(output.data, output.len))
        return NULL;
    auto_buffer struct buffer text = { 0 };
    base64_encode(&text, output.data, output.len);
    return json_stringn(text.data, text.len);
}

json_t *view_execution(const struct execution *execution, size_t budget)
{
    struct bytes out = execution->output[GUEST__STREAM__STDOUT];
    struct bytes errors = execution->output[GUEST__STREAM__STDERR];
    size_t each = out.len && errors.len ? budget / 2 : budget;
    bool is_cut = execution->status == EXECUTION_OUTPUT_LIMIT;
    json_t *shown_out = view_output(out, each, &is_cut);
    json_t *shown_errors = view_output(errors, each, &is_cut);

    const struct member members[] = {
        { "id", json_of_text(execution->id) },
        { "status", json_string(execution_status_name(execution->status)) },
        { "message", json_of_text(execution->message) },
        { "language", json_of_text(execution->language ? execution->language : "") },
        { "stdout", shown_out },
        { "stderr", shown_errors },
        { "stdout_base64", view_exact_bytes(out, budget) },
        { "stderr_base64", view_exact_bytes(errors, budget) },
        { "truncated", json_boolean(is_cut) },
        { "exit_code", json_integer(execution->exit_code) },
        { "execution_time_ms", json_integer(execution->run_ms) },
        { "compile_time_ms", json_integer(execution->compile_ms) },
        { "memory_used_kb", json_integer(execution->peak_memory_kib) },
    };
    return json_of_members(members, ARRAY_LEN(members));
}

json_t *view_batch(const struct execution *executions, size_t count, size_t budget)
{
    json_t *results = json_array();
    size_t completed = 0;
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(results, view_execution(&executions[i], budget / count));
        completed += executions[i].status == EXECUTION_COMPLETED;
    }
    return json_pack("{so sI sI sI}", "results", results, "total", (json_int_t)count, "completed",
                     (json_int_t)completed, "failed", (json_int_t)(count - completed));
}

static json_t *view_language(const struct language *language)
{
    json_t *aliases = json_pack("[s]", language->id);
    for (size_t i = 0; i < language->aliases.count; i++)
        json_array_append_new(aliases, json_string(language->aliases.items[i]));
    return json_pack("{ss ss ss so ss ss}", "id", language->id, "name", language->name, "version",
                     language->version, "aliases", aliases, "file_extension",
                     strrchr(language->file, '.'), "example", language->example);
}

json_t *view_languages(const struct language_table *table)
{
    json_t *languages = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(languages, view_language(&table->items[i]));
    return languages;
}
