/* Small pieces are gathered into frames. A file that fits in one is one request, safe to repeat. */
#include "service/files.h"
#include "service/guest.h"

/* A piece of this size is worth a frame of its own, and is then not copied. */
#define LARGE_PIECE (32 * KIB)

struct file_writer {
    struct guest *guest;
    Guest__Write request;
    struct buffer gathered;
    bool is_under_way;
};

static void release(void *writer)
{
    buffer_release(&((struct file_writer *)writer)->gathered);
}

static Guest__Attribute **attribute_messages(struct arena *arena, struct pairs attributes)
{
    Guest__Attribute **messages = ARENA_NEW(arena, Guest__Attribute *, attributes.count);
    for (size_t i = 0; i < attributes.count; i++) {
        messages[i] = MESSAGE_NEW(arena, guest__attribute);
        messages[i]->name = (char *)attributes.items[i].key;
        messages[i]->value = binary_of_text(attributes.items[i].value);
    }
    return messages;
}

struct file_writer *files_write(struct call *call, struct sandbox *sandbox, struct file_ref file,
                                struct write_options options, struct error *err)
{
    Guest__Write write = GUEST__WRITE__INIT;
    write.path = (char *)file.path;
    write.n_attributes = options.attributes.count;
    write.attributes = attribute_messages(call->arena, options.attributes);
    write.drop_attributes = (char *)options.drop_attributes;
    if (options.mode.set) {
        write.permissions_case = GUEST__WRITE__PERMISSIONS_MODE;
        write.mode = options.mode.value;
    }
    write.user = guest_user(call, sandbox, file.user, err);
    struct guest *guest = write.user ? guest_begin(call, sandbox, file.path, err) : NULL;
    if (!guest)
        return NULL;
    guest->root = file.root;

    struct file_writer *writer = ARENA_NEW(call->arena, struct file_writer, 1);
    *writer = (struct file_writer){ guest, write };
    arena_defer(call->arena, release, writer);
    return writer;
}

static ProtobufCBinaryData gathered_data(const struct file_writer *writer)
{
    return (ProtobufCBinaryData){ writer->gathered.len, (uint8_t *)writer->gathered.data };
}

static int check_no_answer(struct file_writer *writer, struct error *err)
{
    Guest__Reply *reply;
    int early = guest_poll(writer->guest, clock_steady_ms(), REPLY_PASSING, &reply, err);
    return early <= 0 ? early : error_set(err, ERR_INTERNAL, "the sandbox answered too early");
}

static int send_piece(struct file_writer *writer, struct bytes data, struct error *err)
{
    if (writer->is_under_way)
        return check_no_answer(writer, err) < 0 ? -1 : guest_send_chunk(writer->guest, data, err);
    writer->is_under_way = true;
    writer->request.data = (ProtobufCBinaryData){ data.len, (uint8_t *)data.data };
    writer->request.more = true;
    return guest_send(writer->guest, GUEST_REQUEST(WRITE, write, &writer->request), err);
}

int file_writer_write(struct file_writer *writer, struct bytes data, struct error *err)
{
    struct buffer *gathered = &writer->gathered;
    while (data.len > 0) {
        bool goes_alone = writer->is_under_way && data.len >= LARGE_PIECE;
        if (gathered->len == GUEST_DATA_MAX || (goes_alone && gathered->len > 0)) {
            if (send_piece(writer, (struct bytes){ gathered->data, gathered->len }, err) < 0)
                return -1;
            buffer_consume(gathered, gathered->len);
        }
        size_t len = MIN(data.len, GUEST_DATA_MAX - gathered->len);
        if (!goes_alone)
            buffer_append(gathered, data.data, len);
        else if (send_piece(writer, (struct bytes){ data.data, len }, err) < 0)
            return -1;
        data = bytes_after(data, len);
    }
    return 0;
}

static Guest__Reply *send_last(struct file_writer *writer, struct error *err)
{
    if (!writer->is_under_way) {
        writer->request.data = gathered_data(writer);
        return guest_ask(writer->guest, GUEST_REQUEST(WRITE, write, &writer->request), REPLY_KEPT,
                         err);
    }
    Guest__Chunk chunk = GUEST__CHUNK__INIT;
    chunk.data = gathered_data(writer);
    if (check_no_answer(writer, err) < 0 ||
        guest_send(writer->guest, GUEST_REQUEST(CHUNK, chunk, &chunk), err) < 0)
        return NULL;
    return guest_receive(writer->guest, REPLY_KEPT, err);
}

const Guest__Entry *file_writer_finish(struct file_writer *writer, struct error *err)
{
    Guest__Reply *reply = send_last(writer, err);
    guest_hang_up(writer->guest);
    buffer_release(&writer->gathered);
    return GUEST_RESULT(reply, ENTRY, entry, err);
}
