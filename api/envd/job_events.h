/* A job as the stream of events that answers Start and Connect. */
#pragma once

#include "http/request.h"
#include "service/command.h"

/* For Start, whose timeout is the job's own: a job that ran into it fails the stream. */
int job_events_reply_started(struct request *req, struct attachment *attachment);
/* For Connect, whose timeout only ends the stream; 0: never. */
int job_events_reply_attached(struct request *req, struct attachment *attachment,
                              int64_t timeout_ms);
