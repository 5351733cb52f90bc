/* What a QEMU that was taken over says: in bounded memory, and its words fit for a log. */
#include "runtime/microvm/qmp.h"
#include "fuzz.h"

static bool goes_on(int result, const struct error *err)
{
    if (succeeds(result, err))
        return true;
    for (const unsigned char *at = (const unsigned char *)err->message; *at; at++)
        assert(*at >= ' ' && *at < 0x80);
    return false;
}

void fuzz(struct bytes input, struct arena *arena)
{
    struct qmp qmp = { socket_of(input, arena), { NO_DEADLINE, -1 } };
    struct error err = { 0 };
    if (goes_on(qmp_call(&qmp, "qmp_capabilities", &err), &err) &&
        goes_on(qmp_load_devices(&qmp, "/dev/null", &err), &err))
        assert(qmp.last_id >= 5);
    assert(qmp.input.capacity <= 256 * KIB);
    buffer_release(&qmp.input);
}
