#include "service/processes.h"

#include "service/guest.h"

/* Command lines may hold secrets, so it takes the scope that reaches /proc. */
const struct action sandbox_processes_action = {
    "sandbox.processes",
    "List a running sandbox's processes and listening ports.",
    SCOPE_FILE_READ,
    sandbox_fields,
    sizeof(struct sandbox_args),
};

const Guest__ProcessList *sandbox_processes(struct call *call, const struct sandbox_args *args,
                                            struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;

    Guest__ListProcesses list = GUEST__LIST_PROCESSES__INIT;
    const Guest__Reply *reply =
        guest_glance(call, &sandbox, GUEST_REQUEST(LIST_PROCESSES, list_processes, &list), err);
    if (reply)
        return GUEST_RESULT(reply, PROCESS_LIST, process_list, err);
    if (err->code == ERR_GONE)
        err->code = ERR_NOT_FOUND;
    if (err->code == ERR_PAUSED)
        err->code = ERR_CONFLICT;
    return NULL;
}

const char *process_state_name(const Guest__Process *process)
{
    switch (process->state[0]) {
    case 'R':
        return "running";
    case 'S':
    case 'I':
        return "sleeping";
    case 'D':
        return "waiting";
    case 'T':
    case 't':
        return "stopped";
    case 'Z':
    case 'X':
        return "zombie";
    default:
        return "unknown";
    }
}
