/* Lists of sandboxes, and their filters. */
#include "base/clock.h"
#include "base/text.h"
#include "service/sandbox.h"

enum {
    NEWEST_FIRST,
    OLDEST_FIRST
};

#define AT(member) offsetof(struct list_args, member)

static const struct field list_fields[] = {
    SANDBOX_FILTER_FIELDS(AT(filter)),
    { "order", FIELD_CHOICE, AT(order), "By time of creation; desc by default.",
      .choices = (const char *const[]){ [NEWEST_FIRST] = "desc", [OLDEST_FIRST] = "asc", NULL },
      .audience = FOR_REST },
    PAGE_FIELDS(AT(page)),
    { 0 },
};

const struct action sandbox_list_action = {
    "sandbox.list",           "List your sandboxes, newest first.", SCOPE_SANDBOX_READ, list_fields,
    sizeof(struct list_args),
};

static int check_states(const struct texts *states, struct error *err)
{
    for (size_t i = 0; i < states->count; i++) {
        const char *state = states->items[i];
        if (!text_equal(state, "running") && !text_equal(state, "paused") &&
            !text_equal(state, "ended"))
            return error_set(err, ERR_INVALID, "state must be running, paused or ended, not '%s'",
                             state);
    }
    return 0;
}

int sandbox_filter_of(const struct caller *caller, const struct filter_args *args,
                      struct sandbox_filter *out, struct error *err)
{
    static const char *const live[] = { "running", "paused" };
    if (check_states(&args->states, err) < 0)
        return -1;
    *out = (struct sandbox_filter){
        .tenant_id = caller->tenant_id,
        .states = args->states.count ? args->states.items : live,
        .state_count = args->states.count ? args->states.count : ARRAY_LEN(live),
        .metadata = args->metadata.count ? &args->metadata : NULL,
        .with_keys = args->with_keys.items,
        .with_key_count = args->with_keys.count,
        .without_keys = args->without_keys.items,
        .without_key_count = args->without_keys.count,
        .template_ref = args->template_ref,
        .region = args->region,
        .name = caller->limits.sandbox_name,
        .created_by = args->created_by,
        .search = args->search,
        .started_after_ms = args->started_after_ms.value,
    };
    return 0;
}

/* To clients it ended with the kill, though its node has yet to say so. */
static void show_as_ended(struct sandbox *sandbox, struct arena *arena)
{
    Control__Status *status = arena_memdup(arena, sandbox->status, sizeof *status);
    status->state = CONTROL__STATE__ENDED;
    status->changed_ms = clock_unix_ms();
    status->frozen = false;
    status->end_reason = "killed";
    status->detail = "its node has not confirmed this yet";
    sandbox->status = status;
}

void sandbox_list_shorten(struct sandbox_list *list, size_t count, struct arena *arena)
{
    const struct sandbox *last = &list->items[count - 1];
    list->count = count;
    list->next_token = page_token(arena, (struct position){ last->created_us, last->id });
}

int sandbox_list(struct call *call, const struct list_args *args, struct sandbox_list *out,
                 struct error *err)
{
    struct sandbox_filter filter;
    struct page page = { .oldest_first = args->order.value == OLDEST_FIRST };
    if (sandbox_filter_of(&call->caller, &args->filter, &filter, err) < 0 ||
        page_begin(&args->page, &page, err) < 0)
        return -1;

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_sandboxes_list(db, &filter, &page, call->arena, &out->items, &out->count, err))
        return -1;
    for (struct sandbox *sandbox = out->items; sandbox < out->items + out->count; sandbox++) {
        if (sandbox->killed_by && sandbox->status->state != CONTROL__STATE__ENDED)
            show_as_ended(sandbox, call->arena);
    }
    out->next_token = NULL;
    if (page_trim(&page, &out->count))
        sandbox_list_shorten(out, out->count, call->arena);
    return 0;
}
