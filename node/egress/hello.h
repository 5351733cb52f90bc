/* The server name in a TLS ClientHello (RFC 8446 and 6066). Pure. */
#pragma once

#include "base/memory.h"
#include "policy/domain.h"

enum hello_result {
    HELLO_INCOMPLETE,
    HELLO_NAMED,
    HELLO_NAMELESS, /* not TLS, malformed, or without exactly one valid name */
};

/* `stream` is all that the client has sent so far. The hello may span several records. */
enum hello_result hello_find_name(struct bytes stream, struct domain *out);
