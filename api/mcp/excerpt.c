#include "mcp/excerpt.h"

#include <inttypes.h>

#include "base/text.h"

#define HEAD_SHARE 3 /* a third goes to the head: errors come last */

void excerpt_release(struct excerpt *excerpt)
{
    buffer_release(&excerpt->head);
    buffer_release(&excerpt->tail);
}

bool excerpt_take(struct excerpt *excerpt, uint64_t offset, struct bytes data)
{
    if (excerpt->head.len == 0 && offset > excerpt->start) {
        excerpt->lost += offset - excerpt->start;
        excerpt->start = offset;
    }
    /* A few bytes over the budget, so that the last character to fit is whole. */
    size_t room = excerpt->budget + 4 - excerpt->head.len;
    bool follows_head = offset == excerpt->start + excerpt->head.len;
    if (follows_head)
        buffer_append(&excerpt->head, data.data, MIN(data.len, room));

    if (excerpt->keeps_tail) {
        struct buffer *tail = &excerpt->tail;
        size_t kept = MIN(data.len, excerpt->budget);
        buffer_consume(tail, offset == excerpt->end
                                 ? tail->len - MIN(tail->len, excerpt->budget - kept)
                                 : tail->len);
        if (kept > 0) /* no bytes have no address */
            buffer_append(tail, (const char *)data.data + data.len - kept, kept);
    }
    excerpt->end = offset + data.len;
    return excerpt->keeps_tail || (follows_head && data.len < room);
}

/* The length of the first character, and what it costs in JSON. */
static size_t measure(const char *text, size_t len, size_t *cost)
{
    size_t char_len = utf8_char_len(text, len);
    unsigned char first = text[0];
    if (char_len == 0)
        *cost = 3;
    else if (first && strchr("\"\\\n\r\t\b\f", first))
        *cost = 2;
    else
        *cost = first < 0x20 ? 6 : char_len;
    return MAX(char_len, 1);
}

size_t excerpt_fit(struct bytes text, size_t budget)
{
    size_t at = 0;
    for (size_t cost, step; at < text.len; at += step, budget -= cost) {
        step = measure((const char *)text.data + at, text.len - at, &cost);
        if (cost > budget)
            break;
    }
    return at;
}

/* The longest end of `text` that fits. */
static struct bytes fit_end(const char *text, size_t len, size_t budget)
{
    size_t total = 0, cost, at = 0;
    for (size_t i = 0; i < len; total += cost)
        i += measure(text + i, len - i, &cost);
    for (; total > budget; total -= cost)
        at += measure(text + at, len - at, &cost);
    return (struct bytes){ text + at, len - at };
}

struct shown excerpt_show(const struct excerpt *excerpt, bool has_ended, struct buffer *out)
{
    if (excerpt->lost)
        buffer_printf(out, "[%" PRIu64 " earlier bytes are no longer kept]\n", excerpt->lost);

    struct bytes head = { buffer_text(&excerpt->head), excerpt->head.len };
    bool has_all = excerpt->end <= excerpt->start + head.len;
    if (has_all && !has_ended)
        head.len = utf8_whole_len(head.data, head.len);
    size_t len = excerpt_fit(head, excerpt->budget);
    bool is_cut = !has_all || len < head.len;
    bool has_gap = is_cut && excerpt->keeps_tail;

    size_t head_budget = excerpt->budget / HEAD_SHARE;
    len = has_gap ? excerpt_fit(head, head_budget) : len;
    buffer_append(out, head.data, len);
    if (has_gap) {
        struct bytes tail =
            fit_end(buffer_text(&excerpt->tail), excerpt->tail.len, excerpt->budget - head_budget);
        buffer_printf(out, "\n[%" PRIu64 " bytes left out]\n",
                      excerpt->end - tail.len - (excerpt->start + len));
        buffer_append(out, tail.data, tail.len);
    }
    return (struct shown){ is_cut, excerpt->start + len };
}
