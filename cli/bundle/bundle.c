#include "bundle/bundle.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define MAGIC "paddock-bundle"
#define VERSION 1
/* Of one width, so that it can be filled in once the pack is written. */
#define PACK_LINE "pack %019" PRId64 "\n"

static int write_pack(const struct place *place, const struct folder *folder, FILE *file,
                      int64_t max_len, struct error *err)
{
    int fd = fileno(file);
    off_t line_at = lseek(fd, 0, SEEK_CUR);
    int line_len = dprintf(fd, PACK_LINE, INT64_C(0));
    if (line_len < 0)
        return error_system(err, "write the bundle");
    if (place_pack(place, folder, file, MAX(max_len - line_at, 1), err) < 0)
        return err->code == ERR_TOO_LARGE
                   ? error_set(err, ERR_TOO_LARGE, "the bundle is larger than --max-size allows")
                   : -1;

    auto_free char *line =
        xasprintf(PACK_LINE, (int64_t)(lseek(fd, 0, SEEK_CUR) - line_at - line_len));
    if (pwrite(fd, line, strlen(line), line_at) != line_len)
        return error_system(err, "write the bundle");
    return 0;
}

int bundle_write(const struct place *place, FILE *file, int64_t max_len, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct manifest manifest;
    if (place_describe(place, &arena, &manifest, err) < 0)
        return -1;

    auto_buffer struct buffer text = { 0 };
    manifest_print(&manifest, &text);
    int fd = fileno(file);
    if (dprintf(fd, MAGIC " %d\nmanifest %zu\n%s", VERSION, text.len, buffer_text(&text)) < 0)
        return error_system(err, "write the bundle");
    for (size_t i = 0; i < manifest.count; i++) {
        if (write_pack(place, &manifest.folders[i], file, max_len, err) < 0)
            return -1;
    }
    if (dprintf(fd, "end\n") < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_system(err, "write the bundle");
    return 0;
}

static int fail_as_damaged(struct error *err)
{
    return error_set(err, ERR_BAD_REPLY, "the bundle is damaged or cut short");
}

static bool read_number(FILE *file, const char *prefix, int64_t *number)
{
    char line[64];
    const char *digits =
        fgets(line, sizeof line, file) ? text_after(text_trim(line), prefix) : NULL;
    return digits && text_to_int(digits, number) && *number >= 0;
}

int bundle_read_manifest(FILE *file, struct arena *arena, struct manifest *out, struct error *err)
{
    int64_t version, len;
    if (!read_number(file, MAGIC " ", &version))
        return error_set(err, ERR_BAD_REPLY, "this is no bundle from 'paddock recover'");
    if (version != VERSION)
        return error_set(err, ERR_UNSUPPORTED,
                         "the bundle has version %" PRId64
                         ", and this paddock reads only %d: upgrade it",
                         version, VERSION);
    if (!read_number(file, "manifest ", &len) || (uint64_t)len > MANIFEST_MAX_LEN)
        return fail_as_damaged(err);

    auto_buffer struct buffer text = { 0 };
    buffer_commit(&text, fread(buffer_reserve(&text, (size_t)len), 1, (size_t)len, file));
    return text.len == (size_t)len ? manifest_parse(arena, &text, out, err) : fail_as_damaged(err);
}

int bundle_read_pack(FILE *file, int64_t *len, struct error *err)
{
    return read_number(file, "pack ", len) ? 0 : fail_as_damaged(err);
}

int bundle_read_end(FILE *file, struct error *err)
{
    char rest[8] = "";
    bool is_end = fread(rest, 1, sizeof rest - 1, file) == 4 && text_equal(rest, "end\n");
    return is_end ? 0 : fail_as_damaged(err);
}
