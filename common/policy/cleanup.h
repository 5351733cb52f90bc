/* Which sandboxes a cleanup ends, as pure functions. Whatever is in doubt stays. */
#pragma once

#include "base/pairs.h"
#include "policy/work.h"

/* Metadata that carry an option of a create, not a label. */
#define OPTION_PREFIX "paddock."

/* As Status.end_reason. */
#define END_BY_CLEANUP "cleanup"

/* kept_reason or kept_until. */
bool is_kept_key(const char *key);
bool metadata_is_kept(const struct pairs *metadata);
/* Whether kept_until is readable and has passed. */
bool metadata_is_overdue(const struct pairs *metadata, int64_t now_ms);

struct cleanup_request {
    struct pairs owner;          /* empty, it matches nothing */
    const char *const *finished; /* values of task_id */
    size_t finished_count;
};

enum cleanup_rule {
    RULE_UNOWNED, /* it has no metadata */
    RULE_FOREIGN, /* it does not match the owner */
    RULE_ACTIVE,
    RULE_UNREADABLE_TIME,
    RULE_POSTPONED, /* expired, but kept until later */
    RULE_KEPT,      /* due, but its work is not known to be saved */
    RULE_FINISHED,
    RULE_EXPIRED,
    /* Not from cleanup_judge, but from who carries its verdict out. */
    RULE_FORBIDDEN,
    RULE_FAILED,
};

struct verdict {
    enum cleanup_rule rule;
    const char *reason; /* for people */
    const char *cause;  /* what makes it due, or NULL */
    bool is_kept, is_overdue;
    bool needs_survey; /* RULE_KEPT only for want of one */
};

/* `work` is NULL unless it describes the sandbox as it is now. Texts live in `arena`. */
struct verdict cleanup_judge(const struct cleanup_request *request, const struct pairs *metadata,
                             const struct work *work, int64_t now_ms, struct arena *arena);

static inline bool verdict_kills(const struct verdict *verdict)
{
    return verdict->rule == RULE_FINISHED || verdict->rule == RULE_EXPIRED;
}

const char *cleanup_rule_name(enum cleanup_rule rule);
