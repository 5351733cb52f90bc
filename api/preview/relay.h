/*
 * Runs a cloudflared for each relayed tunnel whose lease this API holds. When it stops or dies,
 * another API takes the tunnels over, under new URLs.
 */
#pragma once

#include "core/app.h"

#define auto_relays __attribute__((cleanup(relays_release)))

struct relays;

/* NULL without --cloudflared. */
struct relays *relays_start(struct app *app);
void relays_release(struct relays **holder);
