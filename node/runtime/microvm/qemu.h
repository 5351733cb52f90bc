/* Starts QEMU. Blocks; safe from any thread. */
#pragma once

#include "runtime/microvm/kit.h"
#include "runtime/microvm/qmp.h"

/* Names the hardware that qemu_launch makes. A change to that must raise it, as it makes all saved
 * memory useless. */
#define QEMU_LAYOUT 1
#define QEMU_CODE_CACHE_MIB 128 /* of the emulator */

#define auto_qemu __attribute__((cleanup(qemu_close)))
#define QEMU_CLOSED                                                                                \
    {                                                                                              \
        .qmp = QMP_CLOSED, .port = -1                                                              \
    }

struct qemu_plan {
    const struct kit *kit;
    const struct machine *machine;
    const char *memory; /* the base file, of qemu_memory_mib, which is never written */
    const char *initrd; /* NULL where saved state will be loaded */
    int image, disk, tap;
    struct patience patience;
};

/* Our ends of a running QEMU, which outlives them. */
struct qemu {
    struct qmp qmp;
    int port; /* the guest's second serial port */
};

/* More than the sandbox is promised, by what the kernel keeps for itself. */
uint64_t qemu_memory_mib(const struct resources *resources);

/* Appends text that differs whenever a boot's hardware or kernel options would. */
void qemu_describe_boot(const struct qemu_plan *plan, struct buffer *out);

/* Leaves the machine stopped before its first instruction. `qemu` is QEMU_CLOSED. */
int qemu_launch(struct qemu *qemu, const struct qemu_plan *plan, struct error *err);
void qemu_close(struct qemu *qemu);

/* Waits for the guest to say `word` of wire/boot.h. */
int qemu_await_word(struct qemu *qemu, char word, struct error *err);

/* Adds what QEMU or the guest last printed to the error of a failed start. Returns -1. */
int qemu_explain(const struct machine *machine, struct error *err);

/* Whether the kernel really boots under KVM. Takes up to ten seconds. */
int qemu_try_kvm(const struct kit *kit, struct error *err);
