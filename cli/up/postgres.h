/* The cluster's private Postgres: Debian's, on a Unix socket that only its user and root reach. */
#pragma once

#include "up/supervisor.h"

#define POSTGRES_DATA "postgres" /* for layout_path */

bool postgres_has_data(const struct layout *layout);
/* Notes whether the cluster runs on that data, which stays when it moves to another database. */
int postgres_note_use(const struct layout *layout, bool is_used, struct error *err);
bool postgres_is_used(const struct layout *layout);
/* The programs of the version that made the data, or else of the newest one installed. */
int postgres_find(const struct layout *layout, const char **bin_dir, struct error *err);
/* Makes the data if there is none, starts the server and blocks until it takes connections. */
int postgres_start(struct supervisor *supervisor, const char *bin_dir, const struct account *user,
                   struct error *err);
/* The same while no `up` runs. */
int postgres_start_alone(struct supervisor *supervisor, const char *bin_dir, struct error *err);
/* Call it after a failure too, whose `result` and error it then passes on. */
int postgres_stop_alone(struct supervisor *supervisor, int result, struct error *err);
const char *postgres_url(const struct layout *layout);
/* Stops every process of a server that an earlier `up` left running. */
void postgres_stop_orphans(const struct layout *layout);
