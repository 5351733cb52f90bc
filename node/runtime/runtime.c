#include "runtime/runtime.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "process/spawn.h"
#include "runtime/container.h"
#include "runtime/gvisor.h"
#include "runtime/microvm/microvm.h"

const struct runtime_ops *const runtime_table[] = { &microvm_ops, &gvisor_ops, &container_ops,
                                                    NULL };

const struct runtime_ops *runtime_find(const char *name)
{
    for (const struct runtime_ops *const *ops = runtime_table; *ops; ops++) {
        if (text_equal((*ops)->name, name))
            return *ops;
    }
    return NULL;
}

int runtime_read_pid(const struct machine *machine, const char *name, pid_t *pid, struct error *err)
{
    auto_free char *path = xasprintf("%s/%s", machine->dir, name);
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, 32, &text, err) < 0)
        return -1;

    int64_t number = 0;
    if (!text.len || !text_to_int(text_trim(text.data), &number) || number <= 1)
        return error_set(err, ERR_INTERNAL, "the runtime left no process id");
    *pid = (pid_t)number;
    return 0;
}

int runtime_read_version(struct runtime *runtime, const char *program, struct error *err)
{
    const char *argv[] = { program, "--version", NULL };
    auto_buffer struct buffer text = { 0 };
    if (spawn_run(&(struct spawn){ .argv = argv, .patience = patience_brief(), .text = &text },
                  err) < 0)
        return -1;

    const char *marker = strstr(buffer_text(&text), " version ");
    if (!marker)
        return error_set(err, ERR_UNSUPPORTED, "%s does not tell its version", program);
    const char *number = marker + strlen(" version ");
    snprintf(runtime->version, sizeof runtime->version, "%s %.*s", basename(program),
             (int)strcspn(number, " "), number);
    return 0;
}

int runtime_check_user_namespaces(struct error *err)
{
    auto_buffer struct buffer limit = { 0 };
    if (file_read(AT_FDCWD, "/proc/sys/user/max_user_namespaces", 32, &limit, err) < 0 ||
        strtol(buffer_text(&limit), NULL, 10) <= 0)
        return error_set(err, ERR_UNSUPPORTED, "user namespaces are turned off");
    return 0;
}
