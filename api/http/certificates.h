/*
 * The certificates that HTTPS is served with. A file that changes is used from the next handshake
 * on. There is one set a process, because GnuTLS gives its callback no context.
 */
#pragma once

#include <gnutls/abstract.h>

#include "base/settings.h"

/* PEM files, pair by pair. Borrows the paths. */
int certificates_open(const struct setting_list *chains, const struct setting_list *keys,
                      struct error *err);
void certificates_close(void);

/* The first that is valid for the name which the client asks for, else the very first. */
gnutls_certificate_retrieve_function3 certificates_select;
