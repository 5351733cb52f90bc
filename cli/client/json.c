#include "client/json.h"

#include "base/text.h"

const char *json_text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

double json_number_at(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

json_t *json_repaired(const char *text)
{
    auto_buffer struct buffer repaired = { 0 };
    utf8_repair(&repaired, text, strlen(text));
    return json_string(buffer_text(&repaired));
}

int json_put_text(json_t *object, const char *name, const char *text, const char *what,
                  struct error *err)
{
    if (text && json_object_set_new(object, name, json_string(text)) < 0)
        return error_set(err, ERR_INVALID, "%s is not UTF-8", what);
    return 0;
}

int json_put_pairs(json_t *object, const char *name, const struct setting_list *pairs,
                   const char *flag, struct error *err)
{
    auto_json json_t *members = json_object();
    for (size_t i = 0; i < pairs->count; i++) {
        const char *pair = pairs->items[i];
        size_t key_len = strcspn(pair, "=");
        auto_free char *key = xmemdup(pair, key_len);
        if (key_len == 0 || !pair[key_len])
            return error_set(err, ERR_INVALID, "%s needs KEY=VALUE, not '%s'", flag, pair);
        if (json_object_get(members, key))
            return error_set(err, ERR_INVALID, "%s gives '%s' twice", flag, key);
        if (json_put_text(members, key, pair + key_len + 1, flag, err) < 0)
            return -1;
    }
    if (pairs->count > 0)
        json_object_set(object, name, members);
    return 0;
}

void json_put_seconds(json_t *object, const char *name, int64_t duration_ms)
{
    json_object_set_new(object, name, json_integer(duration_ms / 1000 + (duration_ms % 1000 > 0)));
}

void json_print(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}
