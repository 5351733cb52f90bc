/* A slot's file of rules. One that is cut short is refused, as it would permit what it left out. */
#include "egress/rules_file.h"

#include <fcntl.h>

#include "base/fd.h"
#include "fuzz.h"

static bool is_accepted(struct bytes content)
{
    auto_fd int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_fd int fd = file_of(content);
    struct error err = { 0 };
    auto_rules_file struct rules_file *file = rules_file_read(folder, (unsigned)fd, &err);
    if (!succeeds(file ? 0 : -1, &err))
        return false;
    for (size_t i = 0; i < file->rules.domain_count; i++)
        assert(domain_pattern_is_valid(file->rules.domains[i]));
    return true;
}

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    if (!is_accepted(input))
        return;
    size_t len = strnlen(input.data, input.len);
    assert(!is_accepted((struct bytes){ input.data, len - 1 }));
    assert(!is_accepted((struct bytes){ input.data, len / 2 }));
}
