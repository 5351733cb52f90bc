#include "client/rest.h"

#include "base/encoding.h"
#include "base/text.h"

const char *rest_path(struct client *client, const char *prefix, const char *segment,
                      const char *suffix)
{
    auto_buffer struct buffer encoded = { 0 };
    percent_encode(&encoded, segment);
    return arena_printf(client->arena, "%s%s%s", prefix, buffer_text(&encoded), suffix);
}

const char *rest_sandbox_path(struct client *client, const char *sandbox, const char *suffix)
{
    return rest_path(client, "/sandboxes/", sandbox, suffix);
}

void rest_add_parameter(struct buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    percent_encode(path, value);
}

int rest_perform(struct exchange *exchange, const json_t *body, json_t **reply, struct error *err)
{
    auto_free char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    if (text) {
        exchange->body = (struct bytes){ text, strlen(text) };
        exchange_add_header(exchange, "Content-Type: application/json");
    }
    if (exchange_perform(exchange, err) < 0)
        return -1;
    if (!reply)
        return 0;

    json_t *parsed =
        json_loadb(buffer_text(&exchange->reply), exchange->reply.len, JSON_ALLOW_NUL, NULL);
    if (!parsed)
        return error_set(err, ERR_INTERNAL, "%s did not answer in JSON: check PADDOCK_URL",
                         exchange->client->url);
    *reply = parsed;
    return 0;
}

int rest_call(struct client *client, const char *method, const char *path, const json_t *body,
              json_t **reply, struct error *err)
{
    auto_exchange struct exchange exchange = { client, method, path };
    return rest_perform(&exchange, body, reply, err);
}

int rest_list(struct client *client, const char *path, json_t **items, struct error *err)
{
    auto_json json_t *all = json_array();
    const char *token = NULL;
    do {
        auto_buffer struct buffer page_path = { 0 };
        buffer_puts(&page_path, path);
        rest_add_parameter(&page_path, "nextToken", token);

        auto_exchange struct exchange exchange = { client, "GET", page_path.data };
        auto_json json_t *page = NULL;
        if (rest_perform(&exchange, NULL, &page, err) < 0)
            return -1;
        if (json_array_extend(all, page) < 0)
            return error_set(err, ERR_INTERNAL, "%s did not answer with a list: check PADDOCK_URL",
                             client->url);
        token = exchange_reply_header(&exchange, "X-Next-Token");
    } while (!text_is_empty(token));

    *items = TAKE(all);
    return 0;
}
