/* Writes a folder's files from `git cat-file --batch`, so that no filter or attribute applies. */
#include <limits.h>

#include "base/fd.h"
#include "base/text.h"
#include "bundle/repo.h"

static bool has_content(const struct record *record)
{
    return record->type == RECORD_FILE || record->type == RECORD_LINK ||
           record->type == RECORD_STATE;
}

static int read_size(FILE *batch, const char *path, int64_t *size, struct error *err)
{
    char line[128];
    const char *blob = fgets(line, sizeof line, batch) ? strstr(text_trim(line), " blob ") : NULL;
    if (!blob || !text_to_int(blob + strlen(" blob "), size) || *size < 0)
        return error_set(err, ERR_BAD_REPLY, "the bundle lacks the content of %s", path);
    return 0;
}

static int write_link(struct site *site, const char *path, FILE *batch, int64_t size,
                      struct error *err)
{
    char target[PATH_MAX] = "";
    if (size >= PATH_MAX || fread(target, 1, (size_t)size, batch) != (size_t)size)
        return error_set(err, ERR_BAD_REPLY, "the link %s has too long a target", path);
    return site_link(site, path, target, err);
}

static int write_file(struct site *site, const char *path, mode_t mode, FILE *batch, int64_t size,
                      struct error *err)
{
    int made = site_create(site, path, mode, err);
    /* A repository and one within it may both hold a file. If they differ, verifying fails. */
    if (made == SITE_EXISTS) {
        while (size-- > 0 && getc(batch) != EOF)
            continue;
        return 0;
    }
    auto_fd int fd = made;
    if (fd < 0)
        return -1;
    return stream_copy(batch, fd, size, err) < 0 ? error_wrap(err, "write %s", path) : 0;
}

static int write_record(const struct repo *repo, const struct record *record, FILE *batch,
                        struct error *err)
{
    bool is_state = record->type == RECORD_STATE;
    auto_free char *path = xasprintf("%s%s", is_state ? repo->git : repo->files, record->name);
    if (record->type == RECORD_EMPTY) {
        auto_fd int dir = site_open_folder(repo->site, path, err);
        return dir < 0 ? -1 : 0;
    }
    if (!has_content(record))
        return 0;

    int64_t size;
    if (read_size(batch, record->name, &size, err) < 0 || site_spend(repo->site, size, err) < 0)
        return -1;
    int result =
        record->type == RECORD_LINK
            ? write_link(repo->site, path, batch, size, err)
            : write_file(repo->site, path, is_state ? 0644 : record->mode, batch, size, err);
    if (result == 0 && getc(batch) != '\n')
        return error_set(err, ERR_BAD_REPLY, "the content of %s is cut short", record->name);
    return result;
}

static int write_records(void *context, FILE *batch, struct error *err)
{
    const struct repo *repo = context;
    for (size_t i = 0; i < repo->folder->count; i++) {
        if (write_record(repo, &repo->folder->records[i], batch, err) < 0)
            return -1;
    }
    return 0;
}

int repo_write_contents(const struct repo *repo, struct error *err)
{
    auto_buffer struct buffer ids = { 0 };
    for (size_t i = 0; i < repo->folder->count; i++) {
        if (has_content(&repo->folder->records[i]))
            buffer_printf(&ids, "%s\n", repo->folder->records[i].id);
    }
    struct program git =
        repo_git(repo, (const char *[]){ "cat-file", "--batch", "--buffer", NULL });
    git.input = &ids;
    return program_read(&git, write_records, (void *)repo, err);
}
