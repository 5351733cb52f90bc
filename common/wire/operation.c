#include "wire/operation.h"

const char *operation_name(const Control__Operation *operation)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(operation->base.descriptor, operation->kind_case);
    return field ? field->name : "unknown";
}
