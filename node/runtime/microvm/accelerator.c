#include "runtime/microvm/accelerator.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/microvm/qemu.h"

#define WORKS "works"

static bool cpu_virtualizes(void)
{
    char first_cpu[8 * KIB] = "";
    auto_fd int info = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);

    return info >= 0 && read(info, first_cpu, sizeof first_cpu - 1) > 0 &&
           (strstr(first_cpu, " vmx ") || strstr(first_cpu, " svm "));
}

int accelerator_check_kvm(const struct kit *kit, struct error *err)
{
    if (!cpu_virtualizes())
        return error_set(err, ERR_UNSUPPORTED, "the CPU offers neither VT-x nor AMD-V");
    if (access("/dev/kvm", R_OK | W_OK) < 0)
        return error_set(err, ERR_UNSUPPORTED, "/dev/kvm: %m");

    /* The file holds what the answer depends on, then the answer. */
    auto_free char *path = xasprintf("%s/kvm", kit->cache_dir);
    auto_buffer struct buffer entry = { 0 };
    auto_buffer struct buffer kept = { 0 };
    buffer_printf(&entry, "%s ", kit->id);
    if (file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &entry, err) < 0)
        return -1;
    file_read(AT_FDCWD, path, 4 * KIB, &kept, err);

    const char *answer = text_after(buffer_text(&kept), entry.data);
    if (!answer) {
        struct error unwritten;
        answer = qemu_try_kvm(kit, err) == 0 ? WORKS : err->message;
        buffer_puts(&entry, answer);
        if (file_replace(AT_FDCWD, path, entry.data, entry.len, 0644, &unwritten) < 0)
            log_warn("%s", unwritten.message);
    }
    if (text_equal(answer, WORKS))
        return 0;
    return error_set(err, ERR_UNSUPPORTED, "a trial under KVM failed (delete %s to try again): %s",
                     path, answer);
}
