#include "blob/backend.h"

#include "base/clock.h"
#include "base/id.h"
#include "base/text.h"

#define ATTEMPTS 5
#define FIRST_PAUSE_MS 100 /* doubles */
/* No attempt begins after this, so a store that hangs costs one timeout and not five. */
#define RETRY_FOR_MS 15000
#define CANCEL_CHECK_MS 20

static struct blob_store *open_backend(struct arena *arena, const struct blob_config *config,
                                       struct error *err)
{
    if (text_after(config->url, "s3://"))
        return blob_s3_new(arena, config, err);
    if (config->url[0] != '/')
        error_format(err, ERR_INVALID, "'%s' is neither an absolute path nor s3://BUCKET[/PREFIX]",
                     config->url);
    else if (config->endpoint || config->region || config->access_key || config->secret_key ||
             config->ca_file)
        error_format(err, ERR_INVALID, "a folder takes no endpoint, region, keys or authority");
    else
        return blob_folder_new(arena, config->url);
    return NULL;
}

struct blob_store *blob_store_new(const struct blob_config *config, struct error *err)
{
    struct arena arena = { 0 };
    struct blob_store *store = open_backend(&arena, config, err);
    if (store)
        store->arena = arena;
    else
        arena_release(&arena);
    return store;
}

void blob_store_free(struct blob_store *store)
{
    if (!store)
        return;
    struct arena arena = store->arena; /* it holds the store itself */
    arena_release(&arena);
}

bool blob_is_key(const char *text)
{
    for (;; text++) {
        size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_-");
        text += len;
        if (len == 0 || *text != '/')
            return len > 0 && *text == '\0';
    }
}

int blob_check_cancel(struct blob_cancel cancel, struct error *err)
{
    if (cancel.is_due && cancel.is_due(cancel.context))
        return error_set(err, ERR_CANCELLED, "cancelled");
    return 0;
}

/* Jittered, so that the nodes do not return all at once. */
static int pause_before_retry(int attempt, struct blob_cancel cancel, struct error *err)
{
    uint16_t chance;
    random_fill(&chance, sizeof chance);
    int64_t pause_ms = FIRST_PAUSE_MS << (attempt - 1);
    int64_t deadline = deadline_in(pause_ms / 2 + chance % pause_ms);
    for (int left_ms; (left_ms = deadline_left_ms(deadline)) > 0;) {
        if (blob_check_cancel(cancel, err) < 0)
            return -1;
        clock_sleep_ms(MIN(left_ms, CANCEL_CHECK_MS));
    }
    return 0;
}

static int perform(struct blob_store *store, blob_method *method,
                   const struct blob_request *request, struct error *err)
{
    if (!blob_is_key(request->key))
        return error_set(err, ERR_INVALID, "'%s' cannot name a blob", request->key);

    int64_t deadline = deadline_in(RETRY_FOR_MS);
    for (int attempt = 1;; attempt++) {
        if (request->content)
            buffer_consume(request->content, request->content->len);
        if (request->names)
            *request->names = (struct blob_names){ 0 };
        if (blob_check_cancel(request->cancel, err) < 0)
            return -1;
        if (method(store, request, err) == 0)
            return 0;
        if (err->code != ERR_UNAVAILABLE || attempt == ATTEMPTS ||
            deadline_left_ms(deadline) == 0 ||
            pause_before_retry(attempt, request->cancel, err) < 0)
            return -1;
    }
}

int blob_put(struct blob_store *store, const char *key, struct bytes data,
             struct blob_cancel cancel, struct error *err)
{
    return perform(store, store->put, &(struct blob_request){ key, cancel, .data = data }, err);
}

int blob_get(struct blob_store *store, const char *key, size_t max_len, struct buffer *out,
             struct blob_cancel cancel, struct error *err)
{
    const struct blob_request request = { key, cancel, .max_len = max_len, .content = out };
    return perform(store, store->get, &request, err);
}

int blob_delete(struct blob_store *store, const char *key, struct blob_cancel cancel,
                struct error *err)
{
    return perform(store, store->delete, &(struct blob_request){ key, cancel }, err);
}

int blob_list(struct blob_store *store, const char *folder, const char *from, struct arena *arena,
              struct blob_names *out, struct blob_cancel cancel, struct error *err)
{
    const struct blob_request request = { folder, cancel, .from = from, .arena = arena,
                                          .names = out };
    return perform(store, store->list, &request, err);
}
