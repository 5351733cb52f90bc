/* The small text files of a git folder, as gitrepository-layout(5) describes them. */
#include "base/text.h"
#include "bundle/repo.h"

static int write_file(const struct repo *repo, const char *prefix, const char *name,
                      const char *text, struct error *err)
{
    auto_free char *path = xasprintf("%s%s%s", repo->git, prefix, name);
    return site_write(repo->site, path, text, err);
}

static void put_quoted(struct buffer *out, const char *text, size_t len)
{
    buffer_puts(out, "\"");
    for (size_t i = 0; i < len; i++)
        buffer_printf(out, "%s%c", strchr("\"\\", text[i]) ? "\\" : "", text[i]);
    buffer_puts(out, "\"");
}

/* The key is section.name or section.subsection.name. */
static void put_setting(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    buffer_printf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buffer_puts(out, " ");
        put_quoted(out, first + 1, (size_t)(last - first - 1));
    }
    buffer_printf(out, "]\n\t%s = ", last + 1);
    put_quoted(out, value, strlen(value));
    buffer_puts(out, "\n");
}

static int write_config(const struct repo *repo, struct error *err)
{
    const struct folder *folder = repo->folder;
    auto_buffer struct buffer text = { 0 };
    bool is_usual = text_equal(folder->format, "sha1");
    put_setting(&text, "core.repositoryformatversion", is_usual ? "0" : "1");
    put_setting(&text, "core.bare", folder->kind == FOLDER_BARE ? "true" : "false");
    if (!is_usual)
        put_setting(&text, "extensions.objectformat", folder->format);

    for (const struct record *at = folder->records; at < folder->records + folder->count; at++) {
        if (at->type != RECORD_CONFIG)
            continue;
        put_setting(&text, at->name, at->value);
        /* Says that the remote has whatever the pack's objects name and it lacks. */
        if (text_ends_with(at->name, ".promisor") &&
            write_file(repo, "objects/pack/", "pack-restored.promisor", "", err) < 0)
            return -1;
    }
    return write_file(repo, "", "config", text.data, err);
}

static int write_refs(const struct repo *repo, struct error *err)
{
    const struct folder *folder = repo->folder;
    auto_buffer struct buffer packed = { 0 };
    for (const struct record *at = folder->records; at < folder->records + folder->count; at++) {
        auto_free char *text = NULL;
        if (at->type == RECORD_SYMREF)
            text = xasprintf("ref: %s\n", at->value);
        else if (at->type == RECORD_REF && text_equal(at->name, "HEAD"))
            text = xasprintf("%s\n", at->id);
        else if (at->type == RECORD_REF)
            buffer_printf(&packed, "%s %s\n", at->id, at->name);
        if (text && write_file(repo, "", at->name, text, err) < 0)
            return -1;
    }
    /* Loose files have no HEAD, without which git would not open the folder. */
    if (write_file(repo, "", "HEAD", "ref: refs/heads/main\n", err) < 0)
        return -1;
    return write_file(repo, "", "packed-refs", buffer_text(&packed), err);
}

/* The manifest has each ref's entries together, newest first. */
static int write_logs(const struct repo *repo, struct error *err)
{
    const struct record *records = repo->folder->records;
    auto_buffer struct buffer log = { 0 };
    for (size_t i = repo->folder->count; i-- > 0;) {
        const struct record *entry = &records[i];
        if (entry->type != RECORD_LOG)
            continue;
        if (log.len)
            buffer_puts(&log, entry[1].id);
        else
            buffer_printf(&log, "%0*d", (int)strlen(entry->id), 0);
        buffer_printf(&log, " %s %s\n", entry->id, entry->value);

        if (i > 0 && entry[-1].type == RECORD_LOG && text_equal(entry[-1].name, entry->name))
            continue;
        if (write_file(repo, "logs/", entry->name, log.data, err) < 0)
            return -1;
        buffer_consume(&log, log.len);
    }
    return 0;
}

int repo_write_history(const struct repo *repo, struct error *err)
{
    if (write_config(repo, err) < 0 || write_refs(repo, err) < 0)
        return -1;
    return write_logs(repo, err);
}
