#include "egress/dns.h"

#include <string.h>

/* Offsets into the header. */
enum {
    FLAGS_HIGH = 2,
    FLAGS_LOW = 3,
    QUESTION_COUNT = 4,
    ANSWER_COUNT = 6,
    AUTHORITY_COUNT = 8
};

/* In FLAGS_HIGH. */
enum {
    IS_REPLY = 0x80,
    OPCODE = 0x78,
    TRUNCATED = 0x02,
    RECURSION_DESIRED = 0x01
};

/* In FLAGS_LOW. */
enum {
    RECURSION_AVAILABLE = 0x80,
    CODE = 0x0f
};

enum {
    TYPE_IXFR = 251,
    TYPE_AXFR = 252
};

enum {
    LABEL_MAX = 63,
    DOMAIN_MAX = 255,
    TYPE_AND_CLASS_SIZE = 4
};

static unsigned read_u16(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

/* Where the one question ends, or 0 if it is malformed. A first name cannot be compressed. */
static size_t question_end(const uint8_t *message, size_t len)
{
    if (read_u16(message + QUESTION_COUNT) != 1)
        return 0;

    size_t at = DNS_HEADER_SIZE;
    while (at < len && message[at] != 0) {
        if (message[at] > LABEL_MAX)
            return 0;
        at += 1 + message[at];
    }
    at++;
    if (at - DNS_HEADER_SIZE > DOMAIN_MAX || at + TYPE_AND_CLASS_SIZE > len)
        return 0;
    return at + TYPE_AND_CLASS_SIZE;
}

bool dns_is_request(const uint8_t *message, size_t len)
{
    return len >= DNS_HEADER_SIZE && !(message[FLAGS_HIGH] & IS_REPLY);
}

enum dns_code dns_judge(const uint8_t *request, size_t len)
{
    if (request[FLAGS_HIGH] & OPCODE)
        return DNS_NOT_IMPLEMENTED;
    size_t end = question_end(request, len);
    if (end == 0)
        return DNS_FORMAT_ERROR;
    unsigned type = read_u16(request + end - TYPE_AND_CLASS_SIZE);
    if (type == TYPE_IXFR || type == TYPE_AXFR)
        return DNS_REFUSED;
    if (read_u16(request + ANSWER_COUNT) != 0 || read_u16(request + AUTHORITY_COUNT) != 0)
        return DNS_FORMAT_ERROR;
    return DNS_NO_ERROR;
}

size_t dns_write_failure(const uint8_t *request, size_t len, enum dns_code code, uint8_t *reply)
{
    size_t end = question_end(request, len);
    size_t reply_len = end > 0 ? end : DNS_HEADER_SIZE;
    memcpy(reply, request, reply_len);
    reply[FLAGS_HIGH] = IS_REPLY | (request[FLAGS_HIGH] & (OPCODE | RECURSION_DESIRED));
    reply[FLAGS_LOW] = RECURSION_AVAILABLE | code;
    memset(reply + QUESTION_COUNT, 0, DNS_HEADER_SIZE - QUESTION_COUNT);
    reply[QUESTION_COUNT + 1] = end > 0;
    return reply_len;
}

bool dns_is_reply_to(const uint8_t *request, const uint8_t *message, size_t len)
{
    return len >= DNS_HEADER_SIZE && (message[FLAGS_HIGH] & IS_REPLY) &&
           read_u16(message) == read_u16(request);
}

bool dns_is_truncated(const uint8_t *reply)
{
    return reply[FLAGS_HIGH] & TRUNCATED;
}

bool dns_server_gave_up(const uint8_t *reply)
{
    unsigned code = reply[FLAGS_LOW] & CODE;
    return code == DNS_SERVER_FAILURE || code == DNS_NOT_IMPLEMENTED || code == DNS_REFUSED;
}
