/* A local certificate authority, and the API's certificate from it. */
#pragma once

#include "up/account.h"
#include "up/layout.h"

#define CLUSTER_REGION "local"
#define CLUSTER_DOMAIN "paddock.localhost"

#define AUTHORITY_FILE "tls/ca.pem"            /* for layout_path */
#define SERVER_CERTIFICATE_FILE "tls-cert.pem" /* for layout_run_path */
#define SERVER_KEY_FILE "tls-key.pem"

/* The authority is made once, so that trusting it lasts. The certificate is new on every start. */
int certificate_issue(const struct layout *layout, struct account reader, struct error *err);
