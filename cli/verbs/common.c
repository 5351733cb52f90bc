#include "verbs/common.h"

#include "base/clock.h"
#include "base/text.h"
#include "output.h"

int call_sandbox(const struct call *call, const char *method, const char *suffix,
                 const json_t *body, json_t **reply, struct error *err)
{
    const char *path = rest_sandbox_path(call->client, call->operands[0], suffix);
    return rest_call(call->client, method, path, body, reply, err);
}

int change_sandbox(const struct call *call, const char *suffix, const json_t *body,
                   struct error *err)
{
    auto_json json_t *sandbox = NULL;
    if (call_sandbox(call, "POST", suffix, body, NULL, err) < 0)
        return -1;
    if (!call->json)
        return 0;
    if (call_sandbox(call, "GET", "", NULL, &sandbox, err) < 0)
        return -1;
    json_print(sandbox);
    return 0;
}

int print_list(const struct call *call, const char *path, const struct column *columns,
               const char *if_empty, struct error *err)
{
    auto_json json_t *items = NULL;
    if (rest_list(call->client, path, &items, err) < 0)
        return -1;
    if (call->json)
        json_print(items);
    else
        table_print(columns, items, if_empty);
    return 0;
}

void print_made(const struct call *call, const json_t *made, const char *member)
{
    if (call->json)
        json_print(made);
    else
        output_line("%s", json_text_at(made, member));
}

void delete_each(struct call *call, const char *prefix, const char *member)
{
    auto_json json_t *results = json_array();
    for (size_t i = 0; i < call->operand_count; i++) {
        const char *name = call->operands[i];
        const char *path = rest_path(call->client, prefix, name, "");
        struct error err;
        bool failed = rest_call(call->client, "DELETE", path, NULL, NULL, &err) < 0;
        if (failed) {
            output_notice("%s", err.message);
            call->exit_status = 1;
        }
        json_array_append_new(results,
                              json_pack("{s:o?,s:b,s:o*}", member, json_string(name), "ok", !failed,
                                        "error", failed ? json_string(err.message) : NULL));
    }
    if (call->json)
        json_print(results);
}

int put_duration(json_t *body, const char *member, const char *text, const char *what,
                 struct error *err)
{
    int64_t duration_ms = 0;
    if (!text)
        return 0;
    if (!text_equal(text, "never") && duration_parse(text, &duration_ms, err) < 0)
        return error_wrap(err, "%s", what);
    json_put_seconds(body, member, duration_ms);
    return 0;
}

int put_list(json_t *body, const char *member, const struct setting_list *values, const char *flag,
             struct error *err)
{
    auto_json json_t *entries = json_array();
    for (size_t i = 0; i < values->count; i++) {
        auto_free char *copy = xstrdup(values->items[i]);
        for (char *rest = copy, *entry; (entry = strsep(&rest, ","));)
            if (json_array_append_new(entries, json_string(text_trim(entry))) < 0)
                return error_set(err, ERR_INVALID, "%s is not UTF-8", flag);
    }
    if (values->count > 0)
        json_object_set(body, member, entries);
    return 0;
}

int parse_port(const char *text, int *port, struct error *err)
{
    uint16_t number;
    if (!text_to_port(text, &number))
        return error_set(err, ERR_INVALID, "a port is from 1 to 65535, not '%s'", text);
    *port = number;
    return 0;
}

int put_limit(json_t *body, const char *member, const char *text, int64_t none, const char *what,
              struct error *err)
{
    int64_t limit = none;
    if (!text)
        return 0;
    if (!text_equal(text, "none") && (!text_to_int(text, &limit) || limit < 0))
        return error_set(err, ERR_INVALID, "%s must be a number or none, not '%s'", what, text);
    json_object_set_new(body, member, json_integer(limit));
    return 0;
}
