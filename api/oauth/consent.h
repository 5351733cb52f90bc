/* The pages that a person sees. Every text from outside is escaped. */
#pragma once

#include "http/request.h"
#include "store/oauth.h"

/* `problem` is what was wrong with the last try, or NULL. */
int consent_reply(struct request *req, unsigned status, const struct grant *asked,
                  const char *problem);
int consent_reply_failure(struct request *req, const struct error *err);
