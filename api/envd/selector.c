#include "envd/selector.h"

#include "base/text.h"

const struct field selector_fields[] = {
    { "pid", FIELD_INT, offsetof(struct selector, pid), .max = UINT32_MAX },
    { "tag", FIELD_TEXT, offsetof(struct selector, tag) },
    { 0 },
};

int selector_resolve(const struct selector *selector, struct job_ref *out, struct error *err)
{
    if (selector->pid.set == !text_is_empty(selector->tag))
        return error_set(err, ERR_INVALID, "process must have either a pid or a tag");
    *out = (struct job_ref){ .pid = selector->pid.value, .tag = selector->tag };
    return 0;
}
