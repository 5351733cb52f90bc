#include "wire/work.h"

#include "base/text.h"
#include "wire/message.h"

struct work work_of_message(const Control__Work *message)
{
    if (!message)
        return (struct work){ 0 };
    struct work work = {
        .standing = (enum work_standing)message->standing,
        .surveyed_ms = message->surveyed_ms,
        .recovered_ms = message->recovered_ms,
        .is_final = message->is_final,
    };
    text_copy(work.detail, sizeof work.detail, message->detail);
    text_copy(work.digest, sizeof work.digest, message->digest);
    return work;
}

Control__Work *work_message(const struct work *work, struct arena *arena)
{
    if (!work->surveyed_ms)
        return NULL;
    Control__Work *message = MESSAGE_NEW(arena, control__work);
    message->standing = (Control__Work__Standing)work->standing;
    message->detail = arena_strdup(arena, work->detail);
    message->digest = arena_strdup(arena, work->digest);
    message->surveyed_ms = work->surveyed_ms;
    message->recovered_ms = work->recovered_ms;
    message->is_final = work->is_final;
    return message;
}
