/*
 * The head of an HTTP/1 request (RFC 9112). Stricter than any general parser: whatever a server
 * might take for another host, or for another end of the request, is refused. Pure.
 */
#pragma once

#include "base/memory.h"
#include "policy/domain.h"

struct request_head {
    struct domain host;
    bool wants_head_only; /* the method is HEAD */
    bool is_chunked;
    uint64_t body_len;
};

/* Each takes whole lines, with their CRLF. `head` ends with its empty one. */
bool request_parse_head(struct bytes head, struct request_head *out);
bool request_parse_chunk_size(struct bytes line, uint64_t *out);
bool request_is_trailer(struct bytes line);
