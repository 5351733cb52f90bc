#include "up/secrets.h"

#include <unistd.h>

#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "base/written.h"
#include "up/postgres.h"

static int load_or_make(const struct layout *layout, const char *name, const char *prefix,
                        size_t digits, const char **out, struct error *err)
{
    const char *path = layout_path(layout, name);
    auto_buffer struct buffer text = { 0 };
    if (written_file_read(path, KIB, &text, err) < 0) {
        if (err->code != ERR_NOT_FOUND)
            return -1;
        buffer_puts(&text, prefix);
        random_hex(buffer_reserve(&text, digits + 1), digits);
        buffer_commit(&text, digits);
        if (file_replace(AT_FDCWD, path, text.data, text.len, 0600, err) < 0)
            return -1;
    }

    const char *value = written_value(arena_strdup(layout->arena, buffer_text(&text)));
    const char *random = text_after(value, prefix);
    if (!random || strlen(random) != digits || strspn(random, "0123456789abcdef") != digits)
        return error_set(err, ERR_INTERNAL, "%s is damaged: restore it from a backup", path);
    *out = value;
    return 0;
}

int secrets_load(const struct layout *layout, struct secrets *out, struct error *err)
{
    const char *path = layout_path(layout, SECRET_FILE);
    if (postgres_has_data(layout) && access(path, F_OK) < 0)
        return error_set(err, ERR_NOT_FOUND,
                         "%s is missing, and the database cannot be used without it: restore it "
                         "from a backup",
                         path);
    if (load_or_make(layout, SECRET_FILE, "", 64, &out->secret, err) < 0 ||
        load_or_make(layout, "secrets/api-key", "e2b_", 40, &out->api_key, err) < 0 ||
        load_or_make(layout, "secrets/node-id", "local", 10, &out->node_id, err) < 0)
        return -1;
    return load_or_make(layout, "secrets/node-credential", "", 64, &out->node_credential, err);
}
