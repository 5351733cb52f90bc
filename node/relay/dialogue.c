#include "relay/dialogue.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <sys/socket.h>

#include "base/text.h"

int dialogue_send(int fd, struct buffer *outbox, struct error *err)
{
    while (outbox->len > 0) {
        ssize_t sent = send(fd, outbox->data, outbox->len, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN ? 0 : error_set(err, ERR_CLOSED, "send: %m");
        buffer_consume(outbox, sent);
    }
    return 1;
}

static size_t missing_len(const struct buffer *inbox)
{
    uint32_t header = 0;
    if (inbox->len >= sizeof header)
        memcpy(&header, inbox->data, sizeof header);
    return sizeof header + be32toh(header) - inbox->len;
}

int dialogue_receive(int fd, struct buffer *inbox, size_t max_len, struct bytes *body,
                     struct error *err)
{
    if (missing_len(inbox) == 0)
        buffer_consume(inbox, inbox->len);
    for (;;) {
        int found = frame_find((struct bytes){ inbox->data, inbox->len }, max_len, body, err);
        if (found != 0)
            return found;

        size_t wanted = missing_len(inbox);
        ssize_t got = recv(fd, buffer_reserve(inbox, wanted), wanted, MSG_DONTWAIT);
        if (got < 0)
            return errno == EAGAIN ? 0 : error_set(err, ERR_CLOSED, "receive: %m");
        if (got == 0)
            return error_set(err, ERR_CLOSED, "the connection was closed");
        buffer_commit(inbox, got);
    }
}

int dialogue_receive_reply(int fd, struct buffer *inbox, struct arena *arena, Guest__Reply **reply,
                           struct error *err)
{
    struct bytes body;
    int received = dialogue_receive(fd, inbox, DIALOGUE_MAX_REPLY, &body, err);
    if (received <= 0)
        return received;
    *reply = message_unpack(arena, &guest__reply__descriptor, body, err);
    return *reply ? 1 : -1;
}

void dialogue_queue(struct buffer *outbox, const Guest__Request *request)
{
    int result = frame_append(outbox, &request->base, &(struct error){ 0 });
    assert(result == 0);
}

void dialogue_queue_greeting(struct buffer *outbox, const char *secret, bool as_node)
{
    Guest__Greet greet = GUEST__GREET__INIT;
    greet.secret = binary_of_text(secret);
    greet.as_node = as_node;
    Guest__Request request = GUEST__REQUEST__INIT;
    request.call_case = GUEST__REQUEST__CALL_GREET;
    request.greet = &greet;
    dialogue_queue(outbox, &request);
}

static bool is_control(const unsigned char *character)
{
    return character[0] < 0x20 || character[0] == 0x7f ||
           (character[0] == 0xc2 && character[1] < 0xa0);
}

struct guest_words guest_words(const char *untrusted)
{
    struct guest_words words = { "" };
    const char *end = untrusted + strlen(untrusted);
    for (size_t used = 0; untrusted < end && used + 4 < sizeof words.text;) {
        size_t len = utf8_char_len(untrusted, end - untrusted);
        if (len == 0 || is_control((const unsigned char *)untrusted)) {
            words.text[used++] = '?';
        } else {
            memcpy(words.text + used, untrusted, len);
            used += len;
        }
        untrusted += MAX(len, 1);
    }
    return words;
}
