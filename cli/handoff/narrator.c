#include "handoff/narrator.h"

#include "base/text.h"

#define MAX_LINE_LEN (64 * MIB)

/* What is no event is the agent's stderr. */
static void narrate(const struct narrator *narrator, const char *line, size_t len)
{
    auto_json json_t *event = json_loadb(line, len, JSON_ALLOW_NUL, NULL);
    auto_buffer struct buffer words = { 0 };
    if (event)
        narrator->agent->narrate(event, &words);
    else if (line[0] != '{')
        buffer_append(&words, line, len);
    for (char *rest = words.data; !text_is_empty(rest);)
        narrator->audience->print(narrator->audience->context, strsep(&rest, "\n"));
}

int narrator_read(void *context, const char *data, size_t len, struct error *err)
{
    struct narrator *narrator = context;
    struct buffer *pending = &narrator->pending;
    for (const char *end; (end = memchr(data, '\n', len));) {
        size_t used = (size_t)(end + 1 - data);
        buffer_append(pending, data, used);
        narrate(narrator, pending->data, pending->len);
        buffer_consume(pending, pending->len);
        data += used;
        len -= used;
    }
    buffer_append(pending, data, len);
    if (pending->len > MAX_LINE_LEN)
        return error_set(err, ERR_TOO_LARGE, "a line of the agent's output is too long");
    return 0;
}
