/* An object store's listings and complaints. */
#include "blob/s3_reply.h"
#include "fuzz.h"

void fuzz(struct bytes input, struct arena *arena)
{
    struct s3_complaint complaint = s3_read_complaint(input);
    assert(utf8_is_valid(complaint.message, strlen(complaint.message)));

    struct blob_names names;
    struct error err = { 0 };
    if (!succeeds(s3_read_listing(input, "p/", arena, &names, &err), &err))
        return;
    assert(!names.next || *names.next);
    for (size_t i = 0; i < names.count; i++) {
        assert(*names.items[i] && !strchr(names.items[i], '/') &&
               !text_equal(names.items[i], ".."));
        assert(i == 0 || strcmp(names.items[i - 1], names.items[i]) <= 0);
    }
}
