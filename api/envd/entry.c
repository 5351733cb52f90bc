#include "envd/entry.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/text.h"

const char *entry_name(const Guest__Entry *entry)
{
    const char *slash = strrchr(entry->path, '/');
    return slash && slash[1] ? slash + 1 : entry->path;
}

/* `lead` is the JSON that goes before the string. */
static void append_text(struct buffer *out, const char *lead, const char *text)
{
    buffer_puts(out, lead);
    json_quote(out, text, strlen(text));
}

static void append_names(struct buffer *out, const Guest__Entry *entry)
{
    append_text(out, "{\"name\":", entry_name(entry));
    append_text(out, ",\"path\":", entry->path);
}

static void append_metadata(struct buffer *out, const Guest__Entry *entry)
{
    size_t count = 0;
    for (size_t i = 0; i < entry->n_attributes; i++) {
        const Guest__Attribute *attribute = entry->attributes[i];
        const char *key = text_after(attribute->name, METADATA_PREFIX);
        if (!key)
            continue;
        append_text(out, count++ ? "," : ",\"metadata\":{", key);
        buffer_puts(out, ":");
        json_quote(out, attribute->value.data, attribute->value.len);
    }
    if (count)
        buffer_puts(out, "}");
}

/* Devices, sockets and FIFOs count as files, since the SDKs hide entries of an unknown type. */
static const char *type_name(Guest__FileType type)
{
    if (type == GUEST__FILE_TYPE__DIRECTORY)
        return "DIRECTORY";
    return type == GUEST__FILE_TYPE__BROKEN_LINK ? "SYMLINK" : "FILE";
}

static void append_permissions(struct buffer *out, uint32_t mode)
{
    /* By the four type bits, with Go's letters. */
    char text[] = {
        "-pc-d-D---L-S---"[(mode & S_IFMT) >> 12], 'r', 'w', 'x', 'r', 'w', 'x', 'r', 'w', 'x', '\0'
    };
    for (int bit = 0; bit < 9; bit++) {
        if (!(mode & (S_IRUSR >> bit)))
            text[1 + bit] = '-';
    }
    append_text(out, ",\"permissions\":", text);
}

void entry_append(struct buffer *out, const Guest__Entry *entry)
{
    append_names(out, entry);
    buffer_printf(out,
                  ",\"type\":\"FILE_TYPE_%s\",\"size\":\"%" PRIu64
                  "\",\"mode\":%u,\"modifiedTime\":\"%s\"",
                  type_name(entry->type), MIN(entry->size, INT64_MAX), entry->mode & ACCESSPERMS,
                  time_format(entry->modified_ns / 1000000).text);
    append_permissions(out, entry->mode);
    append_text(out, ",\"owner\":", entry->owner);
    append_text(out, ",\"group\":", entry->group);
    if (entry->is_link)
        append_text(out, ",\"isSymlink\":true,\"symlinkTarget\":", entry->link_target);
    append_metadata(out, entry);
    buffer_puts(out, "}");
}

void entry_append_written(struct buffer *out, const Guest__Entry *entry)
{
    append_names(out, entry);
    append_metadata(out, entry);
    buffer_puts(out, ",\"type\":\"file\"}");
}

void change_append(struct buffer *out, const Guest__Change *change)
{
    static const char *const names[] = {
        [GUEST__CHANGE_TYPE__CREATED] = "CREATE",     [GUEST__CHANGE_TYPE__WRITTEN] = "WRITE",
        [GUEST__CHANGE_TYPE__REMOVED] = "REMOVE",     [GUEST__CHANGE_TYPE__RENAMED] = "RENAME",
        [GUEST__CHANGE_TYPE__MODE_CHANGED] = "CHMOD",
    };
    append_text(out, "{\"name\":", change->name);
    buffer_printf(out, ",\"type\":\"EVENT_TYPE_%s\"",
                  (size_t)change->type < ARRAY_LEN(names) ? names[change->type] : "UNSPECIFIED");
    if (change->entry) {
        buffer_puts(out, ",\"entry\":");
        entry_append(out, change->entry);
    }
    buffer_puts(out, "}");
}
