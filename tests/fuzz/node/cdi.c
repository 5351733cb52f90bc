/* A CDI spec: it stays small, and adds only hooks that run inside. */
#include "gpu/cdi.h"
#include "fuzz.h"
#include "runtime/devices.h"
#include "runtime/oci.h"

static void apply(const json_t *edits)
{
    static const char *const none[] = { NULL };
    json_auto_t *config = oci_config_new("sandbox", none, none);
    struct error err = { 0 };
    succeeds(devices_apply(config, edits, &err), &err);

    const json_t *hooks = json_object_get(config, "hooks");
    assert(!hooks || (json_object_size(hooks) == 2 && json_object_get(hooks, "createContainer") &&
                      json_object_get(hooks, "startContainer")));
}

void fuzz(struct bytes input, UNUSED struct arena *arena)
{
    struct error err = { 0 };
    json_auto_t *spec = cdi_parse(input, &err);
    if (!succeeds(spec ? 0 : -1, &err))
        return;
    size_t len = json_dumpb(spec, NULL, 0, JSON_ENCODE_ANY | JSON_COMPACT);
    assert(len > 0 && len <= 24 * MIB); /* an escape takes six bytes */

    json_auto_t *specs = json_pack("[O]", spec);
    json_auto_t *edits = cdi_edits(specs, "0");
    apply(edits);
}
