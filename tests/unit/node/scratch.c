#include "scratch.h"

#include <libgen.h>
#include <unistd.h>

static char folder[] = "/tmp/paddock-unit-XXXXXX";
static struct error err;

void scratch_begin(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

void scratch_end(void)
{
    assert_ok(file_remove_tree(folder, &err));
}

void scratch_write(const char *path, const char *text)
{
    auto_free char *copy = xstrdup(path);
    assert_ok(folder_make(dirname(copy), 0700, &err));
    assert_ok(file_replace(AT_FDCWD, path, text, strlen(text), 0600, &err));
}

void scratch_expect(const char *path, const char *text)
{
    auto_buffer struct buffer found = { 0 };
    assert_ok(file_read(AT_FDCWD, path, MIB, &found, &err));
    cr_assert_str_eq(buffer_text(&found), text, "%s holds \"%s\"", path, buffer_text(&found));
}
