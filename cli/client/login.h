/* The URL and key that `paddock login` saved, in a file that only its owner can read. */
#pragma once

#include "client/client.h"

/* Leaves `saved` alone if there is none. */
int login_read(struct arena *arena, struct client_settings *saved, struct error *err);
/* Sets `*path` to the file. */
int login_save(const struct client *client, const char **path, struct error *err);
/* Succeeds if there is none. */
int login_forget(struct arena *arena, struct error *err);
