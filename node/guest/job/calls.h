/* The calls on jobs. */
#pragma once

#include "job/job.h"

request_handler handle_start, handle_attach, handle_input, handle_signal, handle_resize,
    handle_list_jobs;

/* Sends the first reply of an Attach, and defers the request. `attach->job` is not looked at. */
int job_attach(struct job *job, struct session *session, const Guest__Attach *attach,
               struct error *err);
