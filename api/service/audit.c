#include "service/audit.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    OLDEST_FIRST,
    NEWEST_FIRST
};

#define AT(member) offsetof(struct audit_args, member)

/* The tenant's trail takes all but the first. */
static const struct field fields[] = {
    SANDBOX_FIELD(struct audit_args),
    { "key_id", FIELD_TEXT, AT(key_id), "Only what the key with this id did.", "keyID" },
    { "action", FIELD_TEXT, AT(action), "Only one action, such as file.write, or kind, as file." },
    { "since", FIELD_TIME, AT(since_ms), "Only what began at or after this time." },
    { "order", FIELD_CHOICE, AT(order), "By time; asc by default.",
      .choices = (const char *const[]){ [OLDEST_FIRST] = "asc", [NEWEST_FIRST] = "desc", NULL } },
    PAGE_FIELDS(AT(page)),
    { 0 },
};

const struct action sandbox_audit_action = {
    "sandbox.audit",           "List who did what to a sandbox, even after its end.",
    SCOPE_SANDBOX_READ,        fields,
    sizeof(struct audit_args),
};
const struct action tenant_audit_action = {
    "tenant.audit", "List who did what in your tenant.", SCOPE_ADMIN,
    fields + 1,     sizeof(struct audit_args),
};

struct reach {
    const char *sandbox_id;
    bool sees_commands;
    bool is_forgotten; /* or never was */
};

static int find_reach(struct call *call, const char *id_or_name, struct reach *out,
                      struct error *err)
{
    const struct caller *caller = &call->caller;
    *out = (struct reach){ id_or_name, .sees_commands = true };
    if (!id_or_name)
        return caller_check_unconfined(caller, call->action->name, err);

    /* The trail is kept for longer than the sandbox is remembered. */
    struct sandbox sandbox = { .id = id_or_name };
    if (sandbox_recall(call, id_or_name, &sandbox, err) < 0) {
        if (err->code != ERR_NOT_FOUND || caller->limits.sandbox_name)
            return -1;
        out->is_forgotten = true;
    }
    out->sandbox_id = sandbox.id;
    out->sees_commands = caller_has(caller, SCOPE_EXEC) &&
                         caller_check_sandbox(caller, SCOPE_EXEC, sandbox.name, sandbox.created_by,
                                              &(struct error){ 0 }) == 0;
    return 0;
}

static int begin_page(const struct audit_args *args, struct page *page, struct error *err)
{
    *page = (struct page){ .oldest_first = args->order.value == OLDEST_FIRST };
    if (page_begin(&args->page, page, err) < 0)
        return -1;
    if (page->after.id && !text_to_int(page->after.id, &(int64_t){ 0 }))
        return error_set(err, ERR_INVALID, "nextToken is not one that this list gave out");
    return 0;
}

int audit_list(struct call *call, const struct audit_args *args, struct audit_list *out,
               struct error *err)
{
    struct reach reach;
    struct page page;
    if (find_reach(call, args->sandbox_id, &reach, err) < 0 || begin_page(args, &page, err) < 0)
        return -1;

    struct audit_filter filter = { call->caller.tenant_id, reach.sandbox_id, args->key_id,
                                   args->action, args->since_ms.value };
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_audit_list(db, &filter, &page, call->arena, &out->items, &out->count, err) < 0)
        return -1;
    if (reach.is_forgotten && out->count == 0)
        return error_set(err, ERR_NOT_FOUND, "sandbox '%s' was not found", args->sandbox_id);

    for (size_t i = 0; !reach.sees_commands && i < out->count; i++)
        out->items[i].entry.command = NULL;
    out->next_token = NULL;
    if (page_trim(&page, &out->count)) {
        struct audit_mark last = out->items[out->count - 1].mark;
        const char *id = arena_printf(call->arena, "%" PRId64, last.id);
        out->next_token = page_token(call->arena, (struct position){ last.at_us, id });
    }
    return 0;
}
