/* Three lines: the instance, the allowed entries and the denied ones. A space ends each entry. */
#include "egress/rules_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#define FILE_MAX (2 * EGRESS_TEXT_MAX)
#define DRAFT ".new"

struct file_name {
    char text[16];
};

static struct file_name name_of(unsigned slot, const char *suffix)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%u%s", slot, suffix);
    return name;
}

static void format_line(struct buffer *out, const char *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s ", entries[i]);
    buffer_puts(out, "\n");
}

static char *format(const char *instance, const struct egress_policy *policy)
{
    if (policy->off)
        return xasprintf("%s\n\n" EGRESS_EVERYWHERE " \n", instance);
    struct buffer text = { 0 };
    buffer_printf(&text, "%s\n", instance);
    format_line(&text, policy->allow, policy->allow_count);
    format_line(&text, policy->deny, policy->deny_count);
    return buffer_take(&text);
}

/* It is not synced, since no instance outlives the host's kernel. */
int rules_file_write(int dir, unsigned slot, const char *instance,
                     const struct egress_policy *policy, struct error *err)
{
    auto_free char *text = format(instance, policy);
    struct file_name draft = name_of(slot, DRAFT);
    auto_fd int fd = openat(dir, draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || fchmod(fd, 0644) < 0)
        return error_system(err, "create the egress rules");
    if (fd_write_all(fd, text, strlen(text), NO_DEADLINE, err) < 0)
        return error_wrap(err, "write the egress rules");
    if (renameat(dir, draft.text, dir, name_of(slot, "").text) < 0)
        return error_system(err, "replace the egress rules");
    return 0;
}

bool rules_file_holds(int dir, unsigned slot, const char *instance,
                      const struct egress_policy *policy)
{
    auto_free char *wanted = format(instance, policy);
    auto_buffer struct buffer text = { 0 };
    return file_read(dir, name_of(slot, "").text, FILE_MAX, &text, &(struct error){ 0 }) == 0 &&
           text_equal(text.data, wanted);
}

bool rules_file_exists(int dir, unsigned slot)
{
    return faccessat(dir, name_of(slot, "").text, F_OK, 0) == 0 || errno != ENOENT;
}

int rules_file_remove(int dir, unsigned slot, struct error *err)
{
    if (unlinkat(dir, name_of(slot, "").text, 0) < 0 && errno != ENOENT)
        return error_system(err, "remove the egress rules");
    return 0;
}

static bool split_line(char *line, const char *entries[EGRESS_LIST_MAX], size_t *count)
{
    while (line && *line && *count < EGRESS_LIST_MAX)
        entries[(*count)++] = strsep(&line, " ");
    return line && !*line;
}

static int parse(struct rules_file *file, struct error *err)
{
    const char *allow[EGRESS_LIST_MAX], *deny[EGRESS_LIST_MAX];
    struct egress_policy policy = { .allow = allow, .deny = deny };
    char *rest = file->text.data;
    file->instance = strsep(&rest, "\n");
    if (!split_line(strsep(&rest, "\n"), allow, &policy.allow_count) ||
        !split_line(strsep(&rest, "\n"), deny, &policy.deny_count) || !text_equal(rest, ""))
        return error_set(err, ERR_INTERNAL, "the egress rules of slot %u are damaged", file->slot);
    return egress_compile(&policy, &file->rules, err);
}

static int load(struct rules_file *file, struct error *err)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0)
        return error_system(err, "read the egress rules");
    size_t len = MIN((size_t)status.st_size, FILE_MAX);
    if (fd_read_all(file->fd, buffer_reserve(&file->text, len), len, NO_DEADLINE, err) < 0)
        return error_wrap(err, "read the egress rules");
    buffer_commit(&file->text, len);
    return parse(file, err);
}

struct rules_file *rules_file_read(int dir, unsigned slot, struct error *err)
{
    int fd = openat(dir, name_of(slot, "").text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_format(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_INTERNAL,
                     "open the egress rules of slot %u: %m", slot);
        return NULL;
    }
    struct rules_file *file = xcalloc(1, sizeof *file);
    file->slot = slot;
    file->fd = fd;
    if (load(file, err) < 0)
        rules_file_release(&file);
    return file;
}

bool rules_file_is_current(const struct rules_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 && status.st_nlink > 0;
}

void rules_file_release(struct rules_file **file)
{
    if (!*file)
        return;
    fd_release(&(*file)->fd);
    buffer_release(&(*file)->text);
    free(TAKE(*file));
}
