#include "envd/transfer.h"

#include "base/text.h"

#define AT(member) offsetof(struct transfer_args, member)

const struct field transfer_fields[] = {
    { "path", FIELD_TEXT, AT(path) },
    { "username", FIELD_TEXT, AT(user) },
    { "signature", FIELD_TEXT, AT(signature) },
    { "signature_expiration", FIELD_TEXT, AT(expiry) },
    { 0 },
};

struct file_ref transfer_file(const struct request *req, const char *path)
{
    const struct transfer_args *args = req->args;
    return (struct file_ref){ path, text_is_empty(args->user) ? envd_user(req) : args->user };
}
