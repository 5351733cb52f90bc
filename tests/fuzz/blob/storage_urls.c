/* --storage and its region, a line each: what is taken cannot bend a URL. Nothing is sent. */
#include "blob/blob.h"
#include "fuzz.h"

#define WORD "abcdefghijklmnopqrstuvwxyz0123456789-"

void fuzz(struct bytes input, struct arena *arena)
{
    const char *url = take_line(&input, arena), *region = take_line(&input, arena);
    const struct blob_config config = { url, .region = region, .access_key = "a",
                                        .secret_key = "b" };
    struct error err = { 0 };
    struct blob_store *store = blob_store_new(&config, &err);
    if (!succeeds(store ? 0 : -1, &err))
        return;
    blob_store_free(store);

    const char *place = text_after(url, "s3://");
    assert(place && *place != '/' && !place[strspn(place, WORD "._/")] && !strstr(place, "/."));
    assert(*region && !region[strspn(region, WORD)]);
}
