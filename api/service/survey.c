#include "service/survey.h"

#include "service/guest.h"

/* Command lines may hold secrets, so it takes the scope that reaches /proc. */
const struct action sandbox_survey_action = {
    "sandbox.processes",
    "List a running sandbox's processes and listening ports.",
    SCOPE_FILE_READ,
    sandbox_fields,
    sizeof(struct sandbox_args),
};

const Guest__Surveyed *sandbox_survey(struct call *call, const struct sandbox_args *args,
                                      struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0)
        return NULL;

    Guest__Survey survey = GUEST__SURVEY__INIT;
    const Guest__Reply *reply =
        guest_glance(call, &sandbox, GUEST_REQUEST(SURVEY, survey, &survey), err);
    if (!reply && err->code == ERR_GONE)
        err->code = ERR_NOT_FOUND;
    return GUEST_RESULT(reply, SURVEYED, surveyed, err);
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
