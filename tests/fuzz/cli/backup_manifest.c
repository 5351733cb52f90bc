/* All that we parse of a backup, since tar and zstd unpack it. Only a known format passes. */
#include "client/json.h"
#include "fuzz.h"
#include "up/archive.h"

void fuzz(struct bytes input, struct arena *arena)
{
    auto_json json_t *manifest = json_loadb(input.data, input.len, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(manifest, "format"));
    struct error err = { 0 };
    bool passes = succeeds(archive_check_manifest("backup", input, &err), &err);

    assert(passes == (format == 1));
    assert(format <= 1 || (err.code == ERR_UNSUPPORTED &&
                           strstr(err.message, arena_printf(arena, "format %lld,", format))));
}
