/* Reads a stream of server-sent events, of which only the data matters. */
#pragma once

#include "base/buffer.h"

#define auto_events __attribute__((cleanup(events_release)))

/* Zeroed, it is at the start of a stream. */
struct events {
    struct buffer pending; /* append what arrives */
    struct buffer data;
    size_t scanned;
    bool is_whole;
};

/* Whether `data` now holds the next event's. It lasts until the next call. */
bool events_next(struct events *events);
void events_release(struct events *events);
