/* The greeting, and the node's calls on the machine as a whole. */
#pragma once

#include "session/session.h"

enum {
    SECRET_HASH_LEN = 32
};

request_handler handle_greet, handle_configure, handle_sync, handle_measure;

/* Parts of Configure. Zero and empty change nothing. */
int control_set_clock(int64_t time_ns, struct error *err);
int control_reseed(struct arena *arena, ProtobufCBinaryData entropy, struct error *err);
