#include "gpu/driver_files.h"

#include <fnmatch.h>
#include <libgen.h>
#include <unistd.h>

#include "base/folder.h"
#include "process/spawn.h"

/* Where CUDA images look for the driver. */
#define LIBRARY_FOLDER "/usr/local/nvidia/lib64"

static const char *const library_patterns[] = {
    "libcuda.so*", "libcudadebugger.so*", "libnvcuvid.so*", "libnvoptix.so*", "libnvidia-*.so*",
};

static int add_device(json_t *nodes, const char *root, const char *name, struct error *err)
{
    auto_free char *path = xasprintf("/dev/%s", name), *rooted = xasprintf("%s%s", root, path);
    const char *host_path = access(rooted, F_OK) == 0 ? rooted : path;
    if (access(host_path, F_OK) < 0)
        return error_set(err, ERR_NOT_FOUND, "%s is missing: run `nvidia-modprobe -u -c 0`", path);
    json_array_append_new(nodes, json_pack("{ss ss}", "path", path, "hostPath", host_path));
    return 0;
}

static void add_mount(json_t *mounts, const char *host_path, const char *path)
{
    json_array_append_new(mounts,
                          json_pack("{ss ss s[ssss]}", "hostPath", host_path, "containerPath", path,
                                    "options", "bind", "ro", "nosuid", "nodev"));
}

static int add_libraries(json_t *mounts, const struct nvml *nvml, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    const char *folder = dirname(arena_strdup(&arena, nvml_path(nvml)));
    char **names = folder_names(&arena, folder, err);
    for (char **name = names; name && *name; name++) {
        const char *path = arena_printf(&arena, "%s/%s", folder, *name);
        for (size_t i = 0; i < ARRAY_LEN(library_patterns); i++) {
            if (fnmatch(library_patterns[i], *name, 0) == 0 && access(path, R_OK) == 0)
                add_mount(mounts, path, arena_printf(&arena, LIBRARY_FOLDER "/%s", *name));
        }
    }
    return names ? 0 : -1;
}

static char *find_smi(const char *root)
{
    static const char *const folders[] = { "usr/bin", "bin" };
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        auto_free char *path = xasprintf("%s/%s/nvidia-smi", root, folders[i]);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    return spawn_find_program("nvidia-smi");
}

json_t *driver_files_edits(const struct nvml *nvml, const struct nvml_card *card, const char *root,
                           struct error *err)
{
    json_auto_t *nodes = json_array(), *mounts = json_array();
    auto_free char *own = xasprintf("nvidia%u", card->minor), *smi = find_smi(root);
    if (add_device(nodes, root, own, err) < 0 || add_device(nodes, root, "nvidiactl", err) < 0 ||
        add_device(nodes, root, "nvidia-uvm", err) < 0 || add_libraries(mounts, nvml, err) < 0)
        return NULL;
    add_device(nodes, root, "nvidia-uvm-tools", &(struct error){ 0 }); /* only profilers need it */
    if (smi)
        add_mount(mounts, smi, "/usr/bin/nvidia-smi");
    return json_pack("[{sO sO s[s]}]", "deviceNodes", nodes, "mounts", mounts, "env",
                     "LD_LIBRARY_PATH=" LIBRARY_FOLDER);
}
