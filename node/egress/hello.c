#include "egress/hello.h"

#include "base/buffer.h"

enum {
    RECORD_HANDSHAKE = 22,
    HANDSHAKE_CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
    VERSION_SIZE = 2,
    RANDOM_SIZE = 32,
};

/* Reading past the end yields nothing and sets `ran_out`, so that one check covers many reads. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool ran_out;
};

static struct reader take(struct reader *from, size_t len)
{
    if (from->ran_out || len > from->left) {
        *from = (struct reader){ .ran_out = true };
        return *from;
    }
    struct reader taken = { from->at, len };
    from->at += len;
    from->left -= len;
    return taken;
}

static size_t take_number(struct reader *from, size_t size)
{
    struct reader digits = take(from, size);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

static struct reader take_vector(struct reader *from, size_t length_size)
{
    return take(from, take_number(from, length_size));
}

static bool read_server_name(struct reader extension, struct domain *out)
{
    struct reader names = take_vector(&extension, 2);
    size_t type = take_number(&names, 1);
    struct reader name = take_vector(&names, 2);
    return !name.ran_out && type == NAME_TYPE_HOST && names.left == 0 && extension.left == 0 &&
           domain_parse((const char *)name.at, name.left, out);
}

/* With a second name, we and the server might each go by another. */
static bool read_hello(struct reader hello, struct domain *out)
{
    take(&hello, VERSION_SIZE + RANDOM_SIZE);
    take_vector(&hello, 1); /* session id */
    take_vector(&hello, 2); /* cipher suites */
    take_vector(&hello, 1); /* compression methods */
    struct reader extensions = take_vector(&hello, 2);

    struct reader server_name = { 0 };
    size_t found = 0;
    while (extensions.left > 0) {
        size_t type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && found++ == 0)
            server_name = extension;
    }
    return !extensions.ran_out && hello.left == 0 && found == 1 &&
           read_server_name(server_name, out);
}

enum hello_result hello_find_name(struct bytes stream, struct domain *out)
{
    auto_buffer struct buffer handshake = { 0 };
    for (struct reader records = { stream.data, stream.len }; records.left > 0;) {
        if (take_number(&records, 1) != RECORD_HANDSHAKE)
            return HELLO_NAMELESS;
        take(&records, VERSION_SIZE);
        struct reader fragment = take_vector(&records, 2);
        if (fragment.ran_out)
            break;
        buffer_append(&handshake, fragment.at, fragment.left);

        struct reader message = { (const uint8_t *)buffer_text(&handshake), handshake.len };
        if (take_number(&message, 1) != HANDSHAKE_CLIENT_HELLO)
            return HELLO_NAMELESS;
        struct reader hello = take_vector(&message, 3);
        if (!hello.ran_out)
            return read_hello(hello, out) ? HELLO_NAMED : HELLO_NAMELESS;
    }
    return HELLO_INCOMPLETE;
}
