/* Protobuf messages in arenas, and errors as wire.Fault. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "fault.pb-c.h"

struct bytes message_pack(struct arena *arena, const ProtobufCMessage *message);
/* The message lives in `arena`. NULL, with ERR_INVALID, if it is malformed. */
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                     struct bytes packed, struct error *err);

void *message_copy(struct arena *arena, const ProtobufCMessage *message);

/* An initialised, empty message in `arena`: MESSAGE_NEW(arena, control__start). */
#define MESSAGE_NEW(arena, name) message_new(arena, &name##__descriptor)
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* Borrows the text. */
ProtobufCBinaryData binary_of_text(const char *text);

/* Borrows the message. */
Wire__Fault fault_of_error(const struct error *err);
/* 0 for NULL. Otherwise -1, with the fault in `err`; an unknown code becomes ERR_INTERNAL. */
int fault_check(const Wire__Fault *fault, struct error *err);
