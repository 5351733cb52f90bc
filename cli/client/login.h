/* The URL and key that `paddock login` saved, in a file that only its owner can read. */
#pragma once

#include "client/client.h"

/* Leaves `saved` alone if there is none. */
int login_read(struct arena *arena, struct client_settings *saved, struct error *err);
/* The same from the file's text. `path` is for messages. */
int login_parse(struct arena *arena, const char *path, const char *text,
                struct client_settings *saved, struct error *err);
/* Sets `*path` to the file. */
int login_save(const struct client *client, const char **path, struct error *err);
/* Succeeds if there is none. */
int login_forget(struct arena *arena, struct error *err);
