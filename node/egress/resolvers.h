/* The servers that questions are forwarded to. */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

#include "base/error.h"

#define RESOLVERS_MAX 8

struct resolver {
    struct sockaddr_storage address;
    socklen_t address_len;
};

struct resolvers {
    size_t count;
    struct resolver list[RESOLVERS_MAX];
};

/* Comma-separated "ADDRESS", "IPV4:PORT" or "[IPV6]:PORT". */
int resolvers_parse_setting(const char *text, struct resolvers *out, struct error *err);

/* As the C library reads resolv.conf: bad lines are skipped, and no server means 127.0.0.1. */
void resolvers_parse_conf(const char *text, struct resolvers *out);
