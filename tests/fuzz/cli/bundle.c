/* A bundle, or its manifest alone: no name climbs or enters a .git, and printing loses nothing. */
#include "bundle/bundle.h"
#include "bundle/harmless.h"
#include "fuzz.h"

static void check_name(const struct folder *folder, const char *name, struct arena *arena)
{
    const char *path = arena_printf(arena, "/%s%s/", folder->path, name);
    assert(!strstr(path, "/../") && !strstr(path, "//") && !strcasestr(path, "/.git/"));
}

static void check_manifest(const struct manifest *manifest, struct arena *arena)
{
    for (size_t i = 0; i < manifest->count; i++) {
        const struct folder *folder = &manifest->folders[i];
        for (size_t at = 0; at < folder->count; at++) {
            const struct record *record = &folder->records[at];
            if (record->type == RECORD_CONFIG)
                assert(setting_is_harmless(record->name, record->value));
            else
                check_name(folder, record->name, arena);
        }
    }

    auto_buffer struct buffer text = { 0 };
    manifest_print(manifest, &text);
    struct manifest again;
    struct error err;
    assert(manifest_parse(arena, &text, &again, &err) == 0);
    assert(manifest_compare(manifest, &again, &err) == 0);
}

static void read_file(struct bytes input, struct arena *arena)
{
    FILE *file = fdopen(file_of(input), "r");
    struct manifest manifest;
    struct error err = { 0 };
    int64_t len;
    if (succeeds(bundle_read_manifest(file, arena, &manifest, &err), &err)) {
        check_manifest(&manifest, arena);
        assert(!succeeds(bundle_read_pack(file, &len, &err), &err) || len >= 0);
        succeeds(bundle_read_end(file, &err), &err);
    }
    fclose(file);
}

void fuzz(struct bytes input, struct arena *arena)
{
    read_file(input, arena);

    auto_buffer struct buffer text = { 0 };
    buffer_append(&text, input.data, input.len);
    struct manifest manifest;
    struct error err = { 0 };
    if (succeeds(manifest_parse(arena, &text, &manifest, &err), &err))
        check_manifest(&manifest, arena);

    auto_buffer struct buffer disarmed = { 0 };
    auto_buffer struct buffer twice = { 0 };
    todo_disarm(&text, &disarmed);
    assert(!todo_disarm(&disarmed, &twice));
}
