#include "processes.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "account.h"
#include "base/fd.h"
#include "base/text.h"
#include "guest.h"
#include "job/census.h"
#include "proc.h"
#include "wire/guest.h"

/* With GUEST_PROCESSES_MAX, it keeps the reply within one frame. */
enum {
    MAX_COMMAND_LEN = 512,
};

static ProtobufCBinaryData read_command(pid_t pid, struct arena *arena)
{
    char path[32], text[MAX_COMMAND_LEN];

    (void)snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, text, sizeof(text));
    while (len > 0 && text[len - 1] == '\0')
        len--;
    if (len <= 0) {
        struct proc_text name;
        proc_read(&name, "/proc/%d/comm", pid);
        return binary_of_text(arena_printf(arena, "[%s]", text_trim(name.text)));
    }

    for (ssize_t i = 0; i < len; i++)
        if (text[i] == '\0')
            text[i] = ' ';
    return (ProtobufCBinaryData){ utf8_whole_len(text, len), arena_memdup(arena, text, len) };
}

static Guest__Process *describe(const struct process *process, const struct accounts *accounts,
                                struct arena *arena)
{
    Guest__Process *out = MESSAGE_NEW(arena, guest__process);
    struct proc_text status;

    proc_read(&status, "/proc/%d/status", process->pid);
    out->pid = process->pid;
    out->parent = process->parent;
    out->user = accounts_user_name(accounts, (uid_t)proc_value(&status, "Uid:"), arena);
    out->command = read_command(process->pid, arena);
    out->state = arena_memdup(arena, &process->state, 1);
    out->cpu_ms = process->cpu_ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    out->resident_bytes = process->resident_bytes;
    out->threads = process->threads;
    return out;
}

static void add_processes(Guest__ProcessList *out, struct arena *arena)
{
    auto_census struct census census = census_take();
    struct accounts accounts = accounts_load(arena);

    out->n_processes = MIN(census.count, GUEST_PROCESSES_MAX);
    out->omitted = census.count - out->n_processes;
    out->processes = ARENA_NEW(arena, Guest__Process *, out->n_processes);
    for (size_t i = 0; i < out->n_processes; i++)
        out->processes[i] = describe(&census.processes[i], &accounts, arena);
}

/* A line begins "0: 0100007F:1F90 00000000:0000 0A": both ends, then the state. */
static void mark_listeners(const char *table, bool *listens)
{
    char line[256], port[5], state[3];

    FILE *file = fopen(table, "re");
    if (!file)
        return;
    while (fgets(line, sizeof(line), file))
        if (sscanf(line, " %*[0-9]: %*[0-9A-F]:%4[0-9A-F] %*s %2[0-9A-F]", port, state) == 2 &&
            strtoul(state, NULL, 16) == TCP_LISTEN)
            listens[strtoul(port, NULL, 16)] = true;
    (void)fclose(file);
}

static void add_ports(Guest__ProcessList *out, uint16_t control_port, struct arena *arena)
{
    bool *listens = ARENA_NEW(arena, bool, UINT16_MAX + 1);
    size_t count = 0;

    mark_listeners("/proc/net/tcp", listens);
    mark_listeners("/proc/net/tcp6", listens);
    listens[control_port] = false;
    for (uint32_t port = 1; port <= UINT16_MAX; port++)
        count += listens[port];
    out->ports = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t port = 1; port <= UINT16_MAX; port++)
        if (listens[port])
            out->ports[out->n_ports++] = port;
}

int handle_list_processes(struct session *session, UNUSED const Guest__Request *request,
                          UNUSED struct error *err)
{
    Guest__ProcessList *found = MESSAGE_NEW(&session->arena, guest__process_list);

    add_processes(found, &session->arena);
    add_ports(found, (uint16_t)session->guest->settings.port, &session->arena);
    session->reply.result_case = GUEST__REPLY__RESULT_PROCESS_LIST;
    session->reply.process_list = found;
    return 0;
}
