/* A template's or snapshot's manifest, as it may come from an object store. */
#include <unistd.h>

#include "artifact/manifest.h"
#include "base/fd.h"
#include "base/file.h"
#include "fuzz.h"

static char folder[] = "/tmp/paddock-fuzz-XXXXXX";

static void remove_folder(void)
{
    file_remove_tree(folder, &(struct error){ 0 });
}

void fuzz(struct bytes input, struct arena *arena)
{
    static bool has_folder;
    if (!has_folder && (!mkdtemp(folder) || atexit(remove_folder)))
        abort();
    has_folder = true;
    auto_fd int file =
        open(arena_printf(arena, "%s/manifest.json", folder), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(file, input.data, input.len) < 0 || ftruncate(file, (off_t)input.len) < 0)
        abort();

    struct error err = { 0 };
    auto_artifact struct artifact *artifact = manifest_read(folder, &err);
    if (!succeeds(artifact ? 0 : -1, &err))
        return;
    assert(artifact->format == ARTIFACT_FORMAT && *artifact->id && *artifact->template_id);
    assert(artifact->is_saved || (*artifact->root && !strchr(artifact->root, '/')));
    for (size_t i = 0; i < artifact->env_count; i++)
        assert(strchr(artifact->env[i], '='));
}
