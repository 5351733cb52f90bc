#include "handoff/project.h"

const char *project_find(const char *folder, struct arena *arena, struct error *err)
{
    const char *const argv[] = { "git", "-C", folder, "rev-parse", "--show-toplevel", NULL };
    const char *top = program_ask(NULL, argv, arena, err);
    if (!top)
        error_format_wrap(err, "find the git repository of %s", folder);
    return top;
}

int project_copy(const struct place *place, const char *folder, struct restore *copy,
                 struct error *err)
{
    auto_stream FILE *bundle = stream_scratch(err);
    if (!bundle || bundle_write(place, bundle, copy->max_len, err) < 0)
        return -1;
    copy->bundle = bundle;
    copy->beside = stream_scratch_folder();
    int result = folder ? restore_into(copy, folder, err) : restore_unpack(copy, err);
    copy->bundle = NULL;
    return result;
}
