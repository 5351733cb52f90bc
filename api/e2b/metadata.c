/* The route that changes a sandbox's metadata. */
#include "service/metadata.h"

#include <string.h>

#include "e2b/routes.h"

static int decode_change(struct request *req, const char *key, const json_t *value,
                         struct error *err)
{
    const char *text = json_string_value(value);
    if (json_is_null(value))
        return field_append_item(metadata_removals_field, key, &req->arena, req->args, err);
    if (!text)
        return error_set(err, ERR_INVALID, "must hold strings or null");
    if (strlen(text) != json_string_length(value))
        return error_set(err, ERR_INVALID, "must not hold a NUL character");
    return field_append_pair(metadata_changes_field, (struct pair){ key, text }, &req->arena,
                             req->args, err);
}

/* The body is the map itself. One that is wrapped as the reply is cannot be mistaken for it. */
static int decode_changes(struct request *req, struct error *err)
{
    json_t *body = json_parse(&req->arena, (struct bytes){ req->body.data, req->body.len }, err);
    if (!body)
        return -1;
    if (!json_is_object(body))
        return error_set(err, ERR_INVALID, "the body must be a JSON object");
    json_t *wrapped = json_object_get(body, "metadata"), *value;
    if (json_object_size(body) == 1 && json_is_object(wrapped))
        body = wrapped;

    const char *key;
    json_object_foreach (body, key, value) {
        if (decode_change(req, key, value, err) < 0)
            return error_set(err, err->code, "metadata %s, at '%.64s'", err->message, key);
    }
    return 0;
}

static int handle_metadata(struct request *req, void *args, struct error *err)
{
    struct sandbox sandbox;
    if (decode_changes(req, err) < 0 || metadata_merge(&req->call, args, &sandbox, err) < 0)
        return -1;
    return reply_json(req, 200, json_pack("{so}", "metadata", json_of_pairs(&sandbox.metadata)));
}

const struct route metadata_routes[] = {
    { "PUT", "/sandboxes/{sandboxID}/metadata", &sandbox_metadata_action, handle_metadata, 200,
      BODY_WHOLE },
    { 0 },
};
