#include "service/work.h"

#include "service/operation.h"
#include "wire/work.h"

static const struct field survey_fields[] = { SANDBOX_FIELD(struct work_args), { 0 } };

static const struct field recovered_fields[] = {
    SANDBOX_FIELD(struct work_args),
    { "digest", FIELD_TEXT, offsetof(struct work_args, recovered_digest),
      "From a survey that was taken before the work was copied out.", .max = WORK_DIGEST_LEN,
      .required = true },
    { 0 },
};

const struct action work_survey_action = {
    "sandbox.survey",         "Find out whether a sandbox's work is pushed.",
    SCOPE_SANDBOX_WRITE,      survey_fields,
    sizeof(struct work_args),
};
const struct action work_recovered_action = {
    "sandbox.recovered",      "Mark a sandbox's work as recovered, until it changes.",
    SCOPE_SANDBOX_WRITE,      recovered_fields,
    sizeof(struct work_args),
};

int work_survey(struct call *call, const struct work_args *args, struct work *out,
                struct error *err)
{
    Control__Survey survey = CONTROL__SURVEY__INIT;
    survey.recovered_digest = (char *)args->recovered_digest;
    Control__Operation operation = OPERATION(SURVEY, survey, &survey);

    struct sandbox sandbox;
    if (sandbox_find(call, args->sandbox_id, &sandbox, err) < 0 ||
        operation_run(call, (struct intent){ sandbox.id, &operation }, err) < 0 ||
        sandbox_find(call, sandbox.id, &sandbox, err) < 0)
        return -1;

    *out = work_of_message(sandbox.status->work);
    if (out->standing == WORK_UNKNOWN)
        return error_set(err, ERR_CONFLICT, "the work in sandbox '%s' could not be surveyed: %s",
                         sandbox.id, out->detail);
    return 0;
}
