/* Keys and their X.509 certificates. Functions that take no `err` return a GnuTLS status. */
#pragma once

#include <gnutls/x509.h>

#include "base/error.h"
#include "base/memory.h"

/* Passes a failed GnuTLS status up. */
#define TLS_TRY(call)                                                                              \
    do {                                                                                           \
        int status_ = (call);                                                                      \
        if (status_ < 0)                                                                           \
            return status_;                                                                        \
    } while (0)

int tls_check(int status, const char *task, struct error *err);

#define auto_tls_identity __attribute__((cleanup(tls_identity_release)))

struct tls_identity {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
};

struct tls_pem {
    char certificate[4 * KIB], key[KIB];
};

void tls_identity_release(struct tls_identity *identity);
/* A new key, and an unsigned certificate with the fields that every one has. */
int tls_identity_generate(struct tls_identity *identity, const char *name, int days);
int tls_identity_import(struct tls_identity *identity, const char *certificate, const char *key);
int tls_identity_export(const struct tls_identity *identity, struct tls_pem *pem);

/* A certificate for peers that are given this very one, and so need no authority or renewal. */
int tls_self_sign(const char *name, struct tls_pem *out, struct error *err);

/* The SHA-256 of a certificate, in hex. */
struct tls_fingerprint {
    char text[65];
};

struct tls_fingerprint tls_fingerprint_of(const gnutls_datum_t *der);
/* ERR_INVALID unless `pem` is a certificate for `name`. */
int tls_fingerprint_pem(const char *pem, const char *name, struct tls_fingerprint *out,
                        struct error *err);
