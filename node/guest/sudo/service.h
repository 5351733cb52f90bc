/* The guest's side of sudo: it starts the command with the caller's descriptors. */
#pragma once

#include "base/error.h"

struct guest;

/* Puts sudo in place and serves it, or takes it away, as the settings say. */
int sudo_service_start(struct guest *guest, struct error *err);
