#include "gpu/nvml.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <string.h>

#include "base/memory.h"

#define LIBRARY "libnvidia-ml.so.1"
#define DRIVER_NOT_LOADED 9

struct memory {
    unsigned long long total, free, used;
};

struct utilization {
    unsigned gpu, memory;
};

/* Each returns 0, or what `explain` takes. */
struct nvml {
    void *library;
    const char *(*explain)(int status);
    int (*init)(void);
    int (*shutdown)(void);
    int (*get_count)(unsigned *out);
    int (*get_handle)(unsigned index, void **out);
    int (*get_uuid)(void *card, char *out, unsigned size);
    int (*get_name)(void *card, char *out, unsigned size);
    int (*get_minor)(void *card, unsigned *out);
    int (*get_memory)(void *card, struct memory *out);
    int (*get_utilization)(void *card, struct utilization *out);
};

static const struct {
    const char *name;
    size_t offset;
} functions[] = {
    { "nvmlErrorString", offsetof(struct nvml, explain) },
    { "nvmlInit_v2", offsetof(struct nvml, init) },
    { "nvmlShutdown", offsetof(struct nvml, shutdown) },
    { "nvmlDeviceGetCount_v2", offsetof(struct nvml, get_count) },
    { "nvmlDeviceGetHandleByIndex_v2", offsetof(struct nvml, get_handle) },
    { "nvmlDeviceGetUUID", offsetof(struct nvml, get_uuid) },
    { "nvmlDeviceGetName", offsetof(struct nvml, get_name) },
    { "nvmlDeviceGetMinorNumber", offsetof(struct nvml, get_minor) },
    { "nvmlDeviceGetMemoryInfo", offsetof(struct nvml, get_memory) },
    { "nvmlDeviceGetUtilizationRates", offsetof(struct nvml, get_utilization) },
};

static int check(const struct nvml *nvml, int status, struct error *err)
{
    if (status == 0)
        return 0;
    return error_set(err, status == DRIVER_NOT_LOADED ? ERR_NOT_FOUND : ERR_INTERNAL,
                     "NVIDIA's driver says: %s", nvml->explain(status));
}

static int begin(struct nvml *nvml, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
        void *function = dlsym(nvml->library, functions[i].name);
        if (!function)
            return error_set(err, ERR_UNSUPPORTED, LIBRARY " lacks %s", functions[i].name);
        memcpy((char *)nvml + functions[i].offset, &function, sizeof function);
    }
    return check(nvml, nvml->init(), err);
}

static void *load(const char *root)
{
    static const char *const folders[] = { "usr/lib/x86_64-linux-gnu", "usr/lib64", "lib64" };
    void *library = *root ? NULL : dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
    for (size_t i = 0; *root && !library && i < ARRAY_LEN(folders); i++) {
        auto_free char *path = xasprintf("%s/%s/" LIBRARY, root, folders[i]);
        library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    }
    return library;
}

struct nvml *nvml_open(const char *root, struct error *err)
{
    struct nvml nvml = { load(root) };
    if (!nvml.library) {
        error_format(err, ERR_NOT_FOUND,
                     "NVIDIA's driver is not installed: " LIBRARY " is missing");
        return NULL;
    }
    if (begin(&nvml, err) == 0)
        return xmemdup(&nvml, sizeof nvml);
    dlclose(nvml.library);
    return NULL;
}

void nvml_close(struct nvml *nvml)
{
    if (!nvml)
        return;
    nvml->shutdown();
    dlclose(nvml->library);
    free(nvml);
}

const char *nvml_path(const struct nvml *nvml)
{
    struct link_map *map = NULL;
    dlinfo(nvml->library, RTLD_DI_LINKMAP, (void *)&map);
    return map ? map->l_name : LIBRARY;
}

int nvml_count(struct nvml *nvml, unsigned *out, struct error *err)
{
    return check(nvml, nvml->get_count(out), err);
}

int nvml_describe(struct nvml *nvml, unsigned index, struct nvml_card *out, struct error *err)
{
    struct nvml_card card = { .index = index };
    struct memory memory;
    if (check(nvml, nvml->get_handle(index, &card.handle), err) < 0 ||
        check(nvml, nvml->get_uuid(card.handle, card.uuid, sizeof card.uuid), err) < 0 ||
        check(nvml, nvml->get_name(card.handle, card.name, sizeof card.name), err) < 0 ||
        check(nvml, nvml->get_minor(card.handle, &card.minor), err) < 0 ||
        check(nvml, nvml->get_memory(card.handle, &memory), err) < 0)
        return error_wrap(err, "GPU %u", index);
    card.memory_bytes = memory.total;
    *out = card;
    return 0;
}

int nvml_measure(struct nvml *nvml, const struct nvml_card *card, unsigned *busy_percent,
                 uint64_t *used_bytes, struct error *err)
{
    struct memory memory;
    struct utilization utilization;
    if (check(nvml, nvml->get_memory(card->handle, &memory), err) < 0 ||
        check(nvml, nvml->get_utilization(card->handle, &utilization), err) < 0)
        return -1;
    *busy_percent = utilization.gpu;
    *used_bytes = memory.used;
    return 0;
}
