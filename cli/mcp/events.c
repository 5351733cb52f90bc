#include "mcp/events.h"

#include "base/text.h"

static void take_line(struct events *events, const char *line)
{
    const char *data = text_after(line, "data:");
    if (data)
        buffer_printf(&events->data, "%s%s", events->data.len ? "\n" : "", data + (*data == ' '));
    events->is_whole = !*line && events->data.len > 0;
}

bool events_next(struct events *events)
{
    struct buffer *pending = &events->pending;
    if (events->is_whole)
        buffer_consume(&events->data, events->data.len);
    events->is_whole = false;

    while (!events->is_whole && events->scanned < pending->len) {
        char *end = memchr(pending->data + events->scanned, '\n', pending->len - events->scanned);
        events->scanned = end ? 0 : pending->len;
        if (!end)
            break;
        end[end > pending->data && end[-1] == '\r' ? -1 : 0] = '\0';
        take_line(events, pending->data);
        buffer_consume(pending, (size_t)(end + 1 - pending->data));
    }
    return events->is_whole;
}

void events_release(struct events *events)
{
    buffer_release(&events->pending);
    buffer_release(&events->data);
}
