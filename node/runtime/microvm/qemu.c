#include "runtime/microvm/qemu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "process/spawn.h"
#include "runtime/microvm/jail.h"
#include "wire/boot.h"

#define MAX_WORDS 80
#define KVM_TRIAL_MS 10000
#define TSC_CLASS_KHZ 25000

/* Only a panic reaches the console, and it ends QEMU. */
#define KERNEL_CONSOLE "console=ttyS0 loglevel=1 printk.time=0 panic=-1 reboot=t"

/* QEMU's descriptors. */
enum {
    FD_FIRST = 3,
    FD_QMP = FD_FIRST,
    FD_PORT,
    FD_CONSOLE,
    FD_IMAGE,
    FD_DISK,
    FD_TAP,
    FD_KVM, /* last, as it may be left out */
};

struct command {
    struct arena arena;
    const char *words[MAX_WORDS];
    size_t count;
};

static void add(struct command *command, const char *word)
{
    if (command->count + 1 >= MAX_WORDS)
        abort();
    command->words[command->count++] = word;
}

#define ADD_OPTION(command, name, ...)                                                             \
    (add(command, name), add(command, arena_printf(&(command)->arena, __VA_ARGS__)))

#define auto_command __attribute__((cleanup(command_release)))
static void command_release(struct command *command)
{
    arena_release(&command->arena);
}

/* ---- The command line ---- */

uint64_t qemu_memory_mib(const struct resources *resources)
{
    uint64_t size_mib = resources->memory_mib + resources->memory_mib / 64 + 36;
    return size_mib + size_mib % 2;
}

/* Lets QEMU open the descriptor by the path that is returned. */
static const char *lend(struct command *command, int fd)
{
    ADD_OPTION(command, "-add-fd", "fd=%d,set=%d", fd, fd);
    return arena_printf(&command->arena, "/dev/fdset/%d", fd);
}

static void add_basics(struct command *command)
{
    add(command, KIT_QEMU);
    add(command, "-nodefaults");
    add(command, "-no-user-config");
    add(command, "-no-reboot");
    ADD_OPTION(command, "-display", "none");
    ADD_OPTION(command, "-L", "/firmware");
    ADD_OPTION(command, "-M", "microvm,rtc=on");
    ADD_OPTION(command, "-sandbox",
               "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
}

static void add_kvm(struct command *command, int fd)
{
    const char *device = lend(command, fd);
    ADD_OPTION(command, "-accel", "kvm,device=%s", device);
    ADD_OPTION(command, "-cpu", "host,vmx=off,svm=off");
}

/* The features left out are slow to emulate, and programs do without them. */
static void add_emulator(struct command *command)
{
    ADD_OPTION(command, "-accel", "tcg,tb-size=%d", QEMU_CODE_CACHE_MIB);
    ADD_OPTION(command, "-cpu", "max,svm=off,la57=off,smap=off,pku=off,mpx=off,erms=off,fsrm=off");
}

static void add_memory(struct command *command, const struct resources *resources)
{
    /* The guest writes to a private copy of each page, and QEMU cannot write to the file. */
    ADD_OPTION(command, "-object",
               "memory-backend-file,id=ram,size=%" PRIu64 "M,mem-path=" JAIL_MEMORY
               ",share=off,readonly=on,rom=off,merge=off",
               qemu_memory_mib(resources));
    ADD_OPTION(command, "-M", "memory-backend=ram");
    ADD_OPTION(command, "-smp", "%" PRIu32, resources->cpu_count);
    /* qmp_save_devices writes neither section. */
    ADD_OPTION(command, "-M", "suppress-vmdesc=on");
    ADD_OPTION(command, "-global", "migration.send-configuration=off");
}

static void add_drive(struct command *command, int fd, const char *options)
{
    const char *path = lend(command, fd);
    ADD_OPTION(command, "-blockdev",
               "file,node-name=drive%d,filename=%s,locking=off,drop-cache=off,%s", fd, path,
               options);
    /* If the host's disk is full the guest gets an error, where QEMU's own way is to stop it. */
    ADD_OPTION(command, "-device", "virtio-blk-device,drive=drive%d,werror=report", fd);
}

static void add_devices(struct command *command)
{
    const char *console = lend(command, FD_CONSOLE);
    ADD_OPTION(command, "-chardev", "file,id=console,path=%s,append=on", console);
    ADD_OPTION(command, "-serial", "chardev:console");
    ADD_OPTION(command, "-chardev", "socket,id=port,fd=%d", FD_PORT);
    ADD_OPTION(command, "-device", "isa-serial,chardev=port,index=1");
    ADD_OPTION(command, "-chardev", "socket,id=qmp,fd=%d,server=on,wait=off", FD_QMP);
    ADD_OPTION(command, "-mon", "chardev=qmp,mode=control");

    ADD_OPTION(command, "-global", "virtio-mmio.force-legacy=off");
    add_drive(command, FD_IMAGE, "read-only=on");
    add_drive(command, FD_DISK, "discard=unmap");
    ADD_OPTION(command, "-global", "migration.announce-rounds=0");
    ADD_OPTION(command, "-netdev", "tap,id=link,fd=%d", FD_TAP);
    ADD_OPTION(command, "-device", "virtio-net-device,netdev=link,mac=" NETWORK_GUEST_MAC);
}

static void add_kernel(struct command *command, const struct kit *kit)
{
    auto_buffer struct buffer line = { 0 };

    /* Pages that the guest does not touch are shared, and need not be saved. */
    buffer_puts(&line, KERNEL_CONSOLE " transparent_hugepage=never init_on_alloc=0");
    /* Time passes while the host runs others, which the guest must not take for a fault. */
    buffer_puts(&line, " no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1");
    /* Nothing here needs bounce buffers, auditing or the other security modules. */
    buffer_puts(&line,
                " swiotlb=noforce audit=0 lsm=landlock cryptomgr.notests rdinit=" GUEST_PATH);
    /* An emulated CPU does not speculate. */
    if (!kit->kvm)
        buffer_printf(&line, " mitigations=off tsc=reliable tsc_early_khz=%" PRIu64, kit->tsc_khz);

    ADD_OPTION(command, "-kernel", KIT_KERNEL);
    ADD_OPTION(command, "-initrd", JAIL_INITRD);
    ADD_OPTION(command, "-append", "%s -- " BOOT_VERB " %s %d %s", line.data, NETWORK_GUEST_ADDRESS,
               NETWORK_GUEST_PREFIX, NETWORK_GATEWAY_ADDRESS);
}

static void describe(struct command *command, const struct qemu_plan *plan)
{
    add_basics(command);
    add(command, "-S");
    if (plan->kit->kvm)
        add_kvm(command, FD_KVM);
    else
        add_emulator(command);
    add_memory(command, &plan->machine->resources);
    add_devices(command);
    if (plan->initrd)
        add_kernel(command, plan->kit);
    else
        ADD_OPTION(command, "-incoming", "defer");
}

void qemu_describe_boot(const struct qemu_plan *plan, struct buffer *out)
{
    /* No two measurements of the counter are the same. Makers' round rates lie inside a class. */
    struct kit kit = *plan->kit;
    kit.tsc_khz = (kit.tsc_khz + TSC_CLASS_KHZ / 3) / TSC_CLASS_KHZ;

    auto_command struct command command = { 0 };
    describe(&command, &(struct qemu_plan){ .kit = &kit, .machine = plan->machine, .initrd = "" });
    for (size_t i = 0; i < command.count; i++)
        buffer_printf(out, "%s\n", command.words[i]);
}

/* ---- Running it ---- */

static int open_kvm(int *out, struct error *err)
{
    *out = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return *out < 0 ? error_system(err, "open /dev/kvm") : 0;
}

static int spawn_jailed(const struct qemu_plan *plan, const int *fds, size_t fd_count,
                        struct error *err)
{
    const struct machine *machine = plan->machine;
    auto_free char *netns = network_namespace_path(machine->network, machine->id);
    auto_command struct command command = { 0 };
    struct jail jail = {
        .root = plan->kit->root,
        .memory = plan->memory,
        .initrd = plan->initrd,
        .max_file_bytes = machine->resources.disk_mib * MIB,
    };

    describe(&command, plan);
    return spawn_run(&(struct spawn){ .argv = command.words,
                                      .dir = machine->dir,
                                      .patience = plan->patience,
                                      .cgroup = machine->cgroup,
                                      .netns = netns,
                                      .prepare = jail_enter,
                                      .context = &jail,
                                      .fds = fds,
                                      .fd_count = fd_count,
                                      .console = machine->console },
                     err);
}

/* QEMU's ends are closed on return, so that its death shows at ours. */
static int start_process(struct qemu *qemu, const struct qemu_plan *plan, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "make the guest's serial port");
    qemu->port = ends[0];

    auto_fd int port = ends[1];
    auto_fd int listener = -1;
    auto_fd int kvm = -1;
    auto_fd int console = open(plan->machine->console, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (console < 0)
        return error_system(err, "open the console");
    if (qmp_listen(plan->machine->dir, &listener, err) < 0 ||
        (plan->kit->kvm && open_kvm(&kvm, err) < 0))
        return -1;

    const int fds[] = { listener, port, console, plan->image, plan->disk, plan->tap, kvm };
    return spawn_jailed(plan, fds, ARRAY_LEN(fds) - (kvm < 0), err);
}

int qemu_launch(struct qemu *qemu, const struct qemu_plan *plan, struct error *err)
{
    if (start_process(qemu, plan, err) < 0)
        return -1;
    return qmp_connect(&qemu->qmp, plan->machine->dir, plan->patience, err);
}

void qemu_close(struct qemu *qemu)
{
    qmp_close(&qemu->qmp);
    fd_release(&qemu->port);
}

int qemu_await_word(struct qemu *qemu, char word, struct error *err)
{
    char said = 0;

    if (patience_wait(qemu->qmp.patience, qemu->port, err) < 0)
        return error_wrap(err, "wait for the guest");
    if (read(qemu->port, &said, 1) != 1 || said != word)
        return error_set(err, ERR_CLOSED, "the guest did not start");
    return 0;
}

int qemu_explain(const struct machine *machine, struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    auto_fd int console = open(machine->console, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    spawn_read_text(console, &text);
    if (err->code == ERR_CLOSED)
        err->code = ERR_INTERNAL;
    return text.len ? error_set(err, err->code, "%s: %s", err->message, text_trim(text.data)) : -1;
}

/* ---- Trying KVM ---- */

/* Given no root, a kernel that has booted all the way panics. No sandbox's code runs here. */
int qemu_try_kvm(const struct kit *kit, struct error *err)
{
    auto_fd int kvm = -1;
    if (open_kvm(&kvm, err) < 0)
        return -1;

    auto_command struct command command = { 0 };
    add_basics(&command);
    add_kvm(&command, FD_FIRST);
    ADD_OPTION(&command, "-serial", "stdio");
    ADD_OPTION(&command, "-kernel", KIT_KERNEL);
    ADD_OPTION(&command, "-append", KERNEL_CONSOLE);

    auto_buffer struct buffer text = { 0 };
    if (spawn_run(&(struct spawn){ .argv = command.words,
                                   .patience = { deadline_in(KVM_TRIAL_MS), .cancel_fd = -1 },
                                   .prepare = jail_enter_briefly,
                                   .context = &(struct jail){ .root = kit->root },
                                   .fds = &kvm,
                                   .fd_count = 1,
                                   .text = &text },
                  err) < 0)
        return -1;
    if (!strstr(buffer_text(&text), "Unable to mount root"))
        return error_set(err, ERR_UNSUPPORTED, "the kernel did not boot: %s", buffer_text(&text));
    return 0;
}
