#include "wire/message.h"

#include <string.h>

struct bytes message_pack(struct arena *arena, const ProtobufCMessage *message)
{
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message));
    return (struct bytes){ data, protobuf_c_message_pack(message, data) };
}

static void *allocate(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void keep(UNUSED void *arena, UNUSED void *memory)
{
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                     struct bytes packed, struct error *err)
{
    ProtobufCAllocator allocator = { .alloc = allocate, .free = keep, .allocator_data = arena };
    void *message = protobuf_c_message_unpack(type, &allocator, packed.len, packed.data);
    if (!message)
        error_format(err, ERR_INVALID, "malformed %s message", type->name);
    return message;
}

void *message_copy(struct arena *arena, const ProtobufCMessage *message)
{
    struct bytes packed = message_pack(arena, message);
    return message_unpack(arena, message->descriptor, packed, &(struct error){ 0 });
}

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

ProtobufCBinaryData binary_of_text(const char *text)
{
    return (ProtobufCBinaryData){ .len = strlen(text), .data = (uint8_t *)text };
}

Wire__Fault fault_of_error(const struct error *err)
{
    Wire__Fault fault = WIRE__FAULT__INIT;
    fault.code = err->code;
    fault.message = (char *)err->message;
    return fault;
}

int fault_check(const Wire__Fault *fault, struct error *err)
{
    if (!fault)
        return 0;
    bool known = error_form(fault->code) != error_form(ERR_INTERNAL);
    return error_set(err, known ? fault->code : ERR_INTERNAL, "%s", fault->message);
}
