#include "service/paging.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/id.h"
#include "base/text.h"

int page_begin(const struct page_args *args, struct page *page, struct error *err)
{
    page->limit = VALUE_OR(args->limit, MAX_PAGE) + 1;
    if (text_is_empty(args->next_token))
        return 0;

    char *end;
    long long created_us = strtoll(args->next_token, &end, 10);
    if (created_us <= 0 || created_us / 1000 > LATEST_UNIX_MS || *end != '-' ||
        !id_is_valid(end + 1))
        return error_set(err, ERR_INVALID, "nextToken is not one that a list gave out");
    page->after = (struct position){ created_us, end + 1 };
    return 0;
}

bool page_trim(const struct page *page, size_t *count)
{
    bool more = *count == page->limit;
    *count -= more;
    return more;
}

const char *page_token(struct arena *arena, struct position last)
{
    return arena_printf(arena, "%" PRId64 "-%s", last.created_us, last.id);
}
