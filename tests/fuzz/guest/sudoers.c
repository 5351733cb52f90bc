/* A sudoers file grants nothing without the words for it. */
#include <sys/stat.h>

#include "base/fd.h"
#include "fuzz.h"
#include "sudo/sudoers.h"

void fuzz(struct bytes input, struct arena *arena)
{
    /* That would lead to the files of whoever runs this. */
    if (memmem(input.data, input.len, "include", strlen("include")))
        return;
    auto_fd int file = file_of(input);
    fchmod(file, 0440);

    const struct accounts accounts = { arena };
    const struct account user = { 1000, 1000, "user", .groups = (gid_t[]){ 1000 }, 1 },
                         root = { 0, 0, "root", .groups = (gid_t[]){ 0 }, 1 };
    const char *path = arena_printf(arena, "/proc/self/fd/%d", file);
    bool as_user = sudoers_allow(path, &accounts, &user, &root, false);
    bool with_group = sudoers_allow(path, &accounts, &user, &root, true);

    const char *text = take_text(&input, arena);
    assert(!(as_user || with_group) || (strstr(text, "NOPASSWD") && strstr(text, "ALL")));
    assert(!with_group || strchr(text, '('));
}
