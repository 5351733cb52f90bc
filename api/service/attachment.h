/* How service/command.c makes an attachment. */
#pragma once

#include "service/command.h"
#include "service/guest.h"

/* `request` is an Attach with these options, or a Start that attaches. NULL on failure. */
struct attachment *attachment_open(struct guest *guest, const Guest__Request *request,
                                   struct attach_options options, struct error *err);
Guest__Attach attach_message(Guest__Selector *job, struct attach_options options);
Guest__Selector selector_message(struct job_ref job);
