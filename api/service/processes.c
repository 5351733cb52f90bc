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

/* As JSON, each takes hundreds of times the two bytes that a guest needs for it. */
static const Guest__ProcessList *list_in(const Guest__Reply *reply, struct error *err)
{
    const Guest__ProcessList *list = GUEST_RESULT(reply, PROCESS_LIST, process_list, err);
    if (!list || (list->n_processes <= GUEST_PROCESSES_MAX && list->n_ports <= UINT16_MAX))
        return list;
    error_format(err, ERR_TOO_LARGE, "the sandbox's answer is too large");
    return NULL;
}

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
        return list_in(reply, err);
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
