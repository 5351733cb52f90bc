/* The little that a forwarder must know of DNS messages (RFC 1035). Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DNS_HEADER_SIZE 12
#define DNS_QUERY_MAX 4096
#define DNS_MESSAGE_MAX 65535

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NOT_IMPLEMENTED = 4,
    DNS_REFUSED = 5,
};

/* Anything else gets no reply at all. */
bool dns_is_request(const uint8_t *message, size_t len);

/*
 * Why a request must not be forwarded, or DNS_NO_ERROR. It would come from the host's address,
 * which a server may trust with updates and zone transfers, so only plain questions pass.
 */
enum dns_code dns_judge(const uint8_t *request, size_t len);

/* Writes a reply with `code` and no records, which is no longer than the request. */
size_t dns_write_failure(const uint8_t *request, size_t len, enum dns_code code, uint8_t *reply);

bool dns_is_reply_to(const uint8_t *request, const uint8_t *message, size_t len);

bool dns_is_truncated(const uint8_t *reply);

/* Whether the reply only says that this server cannot help, so that another may. */
bool dns_server_gave_up(const uint8_t *reply);
