#include <string.h>

#include "service/files.h"
#include "service/guest.h"

struct reading {
    struct file_reader reader;
    struct guest *guest;
    Guest__Read request;
    uint64_t received, received_at_return;
    bool has_returned;
    struct bytes unread; /* of the latest reply */
};

static void clip(struct file_reader *reader, struct file_range range)
{
    uint64_t size = reader->entry->size;
    reader->start = range.offset < 0 ? size - MIN(size, -(uint64_t)range.offset)
                                     : MIN(size, (uint64_t)range.offset);
    reader->length = MIN(size - reader->start, range.length ? range.length : size);
}

/* The last reply is read with the last byte, so that the link can be used again. */
static int finish(struct reading *reading, struct error *err)
{
    Guest__Reply *reply = guest_receive(reading->guest, REPLY_PASSING, err);
    guest_hang_up(reading->guest);
    return reply || err->code == ERR_CLOSED ? 0 : -1;
}

struct file_reader *files_read(struct call *call, struct sandbox *sandbox, struct file_ref file,
                               struct file_range range, struct error *err)
{
    Guest__Read read = GUEST__READ__INIT;
    read.path = arena_strdup(call->arena, file.path);
    read.offset = range.offset;
    read.length = range.length;
    read.user = arena_strdup(call->arena, guest_user(call, sandbox, file.user, err));
    struct guest *guest = read.user ? guest_begin(call, sandbox, file.path, err) : NULL;
    if (!guest)
        return NULL;
    guest->root = file.root;

    Guest__Reply *reply = guest_ask(guest, GUEST_REQUEST(READ, read, &read), REPLY_KEPT, err);
    const Guest__Entry *entry = GUEST_RESULT(reply, ENTRY, entry, err);
    if (!entry)
        return NULL;
    if (entry->size > INT64_MAX) {
        error_format(err, ERR_TOO_LARGE, "%s claims an impossible size", file.path);
        return NULL;
    }
    struct reading *reading = ARENA_NEW(call->arena, struct reading, 1);
    *reading = (struct reading){ { entry }, guest, read };
    clip(&reading->reader, range);
    return reading->reader.length == 0 && finish(reading, err) < 0 ? NULL : &reading->reader;
}

static int read_again(struct reading *reading, struct error *err)
{
    /* Each return must have got somewhere, or a guest could keep us coming back for ever. */
    if (reading->has_returned && reading->received == reading->received_at_return)
        return -1;
    reading->has_returned = true;
    reading->received_at_return = reading->received;

    Guest__Read *read = &reading->request;
    read->offset = (int64_t)(reading->reader.start + reading->received);
    read->length = reading->reader.length - reading->received;
    Guest__Reply *reply = guest_ask_again(reading->guest, GUEST_REQUEST(READ, read, read), err);
    const Guest__Entry *now = GUEST_RESULT(reply, ENTRY, entry, err);
    if (!now)
        return -1;
    const Guest__Entry *before = reading->reader.entry;
    if (now->size != before->size || now->modified_ns != before->modified_ns)
        return error_set(err, ERR_CONFLICT, "%s changed while it was being read", read->path);
    return 0;
}

static int receive_data(struct reading *reading, struct error *err)
{
    Guest__Reply *reply;
    while (!(reply = guest_receive(reading->guest, REPLY_PASSING, err))) {
        if (err->code != ERR_CLOSED || read_again(reading, err) < 0)
            return -1;
    }
    if (!guest_expect(reply, GUEST__REPLY__RESULT_DATA, err))
        return -1;
    if (reply->data.len == 0 || reply->data.len > reading->reader.length - reading->received)
        return error_set(err, ERR_INTERNAL, "the sandbox sent other bytes than it announced");
    reading->unread = (struct bytes){ reply->data.data, reply->data.len };
    reading->received += reply->data.len;
    return 0;
}

ssize_t file_reader_read(struct file_reader *reader, void *data, size_t capacity, struct error *err)
{
    struct reading *reading = CONTAINER_OF(reader, struct reading, reader);
    if (reading->unread.len == 0 && reading->received == reader->length)
        return 0;
    if (reading->unread.len == 0 && receive_data(reading, err) < 0)
        return -1;

    size_t len = MIN(capacity, reading->unread.len);
    memcpy(data, reading->unread.data, len);
    reading->unread = bytes_after(reading->unread, len);
    bool was_last = reading->unread.len == 0 && reading->received == reader->length;
    return was_last && finish(reading, err) < 0 ? -1 : (ssize_t)len;
}
