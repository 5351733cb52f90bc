/* What is left of a request for operators: its line in the log, and its share of the metrics. */
#pragma once

#include "http/request.h"

/* Once it has ended, and before call_finish forgets its sandbox. */
void request_tally(struct request *req);
