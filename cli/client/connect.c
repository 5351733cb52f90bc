#include "client/connect.h"

#include <arpa/inet.h>

#include "base/text.h"

#define HEADER_LEN 5
#define FLAG_END 0x02
#define MAX_FRAME (16 * MIB)

void connect_frame(struct buffer *out, const json_t *message)
{
    auto_free char *text = json_dumps(message, JSON_COMPACT);
    uint32_t len = htonl((uint32_t)strlen(text));
    buffer_append(out, "\0", 1);
    buffer_append(out, &len, sizeof len);
    buffer_puts(out, text);
}

/* Only those that callers tell apart. */
static enum error_code code_named(const char *name)
{
    static const enum error_code codes[] = { ERR_TIMEOUT, ERR_NOT_FOUND, ERR_CONFLICT };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        if (text_equal(name, error_form(codes[i])->connect_name))
            return codes[i];
    }
    return ERR_INTERNAL;
}

static int read_end(const json_t *frame, struct error *err)
{
    const json_t *failure = json_object_get(frame, "error");
    if (!failure)
        return 0;
    const char *code = json_text_at(failure, "code"), *message = json_text_at(failure, "message");
    return error_set(err, code_named(code), "%s", *message ? message : code);
}

int connect_next(struct connect_reader *reader, json_t **message, struct error *err)
{
    struct buffer *pending = &reader->pending;
    if (pending->len < HEADER_LEN)
        return 0;
    uint32_t len;
    memcpy(&len, pending->data + 1, sizeof len);
    len = ntohl(len);
    if (reader->ended || (pending->data[0] & ~FLAG_END) || len > MAX_FRAME)
        return error_set(err, ERR_INTERNAL, "the reply is not a Connect stream");
    if (pending->len - HEADER_LEN < len)
        return 0;

    auto_json json_t *frame = json_loadb(pending->data + HEADER_LEN, len, JSON_ALLOW_NUL, NULL);
    if (!frame)
        return error_set(err, ERR_INTERNAL, "the stream holds a frame that is not JSON");
    reader->ended = pending->data[0] == FLAG_END;
    buffer_consume(pending, HEADER_LEN + len);
    if (reader->ended)
        return read_end(frame, err);
    *message = TAKE(frame);
    return 1;
}

int connect_check_reply(struct buffer *reply, struct error *err)
{
    struct connect_reader reader = { *reply };
    int found;
    do {
        auto_json json_t *message = NULL;
        found = connect_next(&reader, &message, err);
    } while (found > 0);
    *reply = reader.pending;
    if (found == 0 && !reader.ended)
        return error_set(err, ERR_INTERNAL, "the reply was cut off");
    return found;
}
