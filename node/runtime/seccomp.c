/* Capabilities already keep most of the kernel out of reach. This closes the large parts that need
 * none, and new user namespaces, which would hand the capabilities back. */
#include "runtime/seccomp.h"

#include <errno.h>
#include <sched.h>
#include <sys/socket.h>

#include "runtime/oci.h"

/* clang-format off */
static const char *const forbidden[] = {
    /* Namespaces and mounts */
    "setns", "mount", "umount2", "pivot_root", "open_tree", "move_mount", "fsopen", "fsconfig",
    "fsmount", "fspick", "mount_setattr", "open_by_handle_at",
    /* Programs and tables inside the kernel */
    "bpf", "perf_event_open", "userfaultfd", "fanotify_init", "add_key", "request_key", "keyctl",
    "init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load",
    /* The machine */
    "reboot", "swapon", "swapoff", "acct", "syslog", "quotactl", "quotactl_fd", "iopl", "ioperm",
    "modify_ldt", "settimeofday", "clock_settime", "move_pages", "migrate_pages",
    NULL,
};

/* Programs take ENOSYS as the sign to use an older call. The flags of clone3 cannot be filtered. */
static const char *const absent[] = {
    "clone3", "io_uring_setup", "io_uring_enter", "io_uring_register", NULL,
};
/* clang-format on */

static json_t *refusal(const char *const *names, int error_number)
{
    return json_pack("{so ss si}", "names", oci_strings(names), "action", "SCMP_ACT_ERRNO",
                     "errnoRet", error_number);
}

/* Refuses `name` when its first argument compares to `value` as `comparison` says. */
static json_t *refusal_if(const char *name, const char *comparison, int value, int error_number)
{
    json_t *rule = refusal((const char *const[]){ name, NULL }, error_number);
    json_object_set_new(rule, "args",
                        json_pack("[{si ss si si}]", "index", 0, "op", comparison, "value", value,
                                  "valueTwo", value));
    return rule;
}

json_t *seccomp_profile_new(void)
{
    json_t *rules = json_pack("[oooo]", refusal(forbidden, EPERM), refusal(absent, ENOSYS),
                              refusal_if("clone", "SCMP_CMP_MASKED_EQ", CLONE_NEWUSER, EPERM),
                              refusal_if("unshare", "SCMP_CMP_MASKED_EQ", CLONE_NEWUSER, EPERM));

    /* Rare families load modules, and AF_VSOCK ignores network namespaces. */
    json_array_append_new(rules, refusal_if("socket", "SCMP_CMP_GT", AF_NETLINK, EAFNOSUPPORT));
    for (int family = AF_INET + 1; family < AF_NETLINK; family++) {
        if (family != AF_INET6)
            json_array_append_new(rules, refusal_if("socket", "SCMP_CMP_EQ", family, EAFNOSUPPORT));
    }
    return json_pack("{ss so}", "defaultAction", "SCMP_ACT_ALLOW", "syscalls", rules);
}
