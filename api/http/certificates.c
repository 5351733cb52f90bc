#include "http/certificates.h"

#include <gnutls/x509.h>
#include <pthread.h>
#include <string.h>

#include "base/log.h"
#include "base/written.h"

#define MAX_CHAIN 16

struct pems {
    struct buffer chain, key;
};

struct identity {
    const char *chain_path, *key_path;
    struct pems in_use;
    struct pems refused; /* so that a bad pair is reported once */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct identity *identities;
static size_t identity_count;

static void pems_release(struct pems *pems)
{
    buffer_release(&pems->chain);
    buffer_release(&pems->key);
}

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
    return a->len == b->len && memcmp(buffer_text(a), buffer_text(b), a->len) == 0;
}

static bool same_pems(const struct pems *a, const struct pems *b)
{
    return same_bytes(&a->chain, &b->chain) && same_bytes(&a->key, &b->key);
}

static gnutls_datum_t datum_of(const struct buffer *pem)
{
    return (gnutls_datum_t){ (unsigned char *)pem->data, pem->len };
}

/* This also finds a key that is not the certificate's, as in the middle of a renewal. */
static int check_pair(const struct pems *pems)
{
    gnutls_certificate_credentials_t trial;
    int status = gnutls_certificate_allocate_credentials(&trial);
    if (status < 0)
        return status;
    gnutls_datum_t chain = datum_of(&pems->chain), key = datum_of(&pems->key);
    status = gnutls_certificate_set_x509_key_mem(trial, &chain, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(trial);
    return status;
}

/* Reading two small files costs little beside a handshake, and no change can be missed. */
static int refresh(struct identity *identity, struct error *err)
{
    __attribute__((cleanup(pems_release))) struct pems found = { 0 };
    if (written_pem_read(identity->chain_path, &found.chain, err) < 0 ||
        written_pem_read(identity->key_path, &found.key, err) < 0)
        return -1;
    if (strstr(buffer_text(&found.key), "ENCRYPTED"))
        return error_set(err, ERR_INVALID, "%s has a passphrase, which 'openssl pkey' takes off",
                         identity->key_path);
    if (identity->in_use.chain.len &&
        (same_pems(&found, &identity->in_use) || same_pems(&found, &identity->refused)))
        return 0;

    int status = check_pair(&found);
    struct pems *slot = status < 0 ? &identity->refused : &identity->in_use;
    struct pems old = *slot;
    *slot = found;
    found = old;
    if (status < 0)
        return error_set(err, ERR_INVALID, "%s and %s are no certificate and key: %s",
                         identity->chain_path, identity->key_path, gnutls_strerror(status));
    log_info("serving the certificate in %s", identity->chain_path);
    return 0;
}

int certificates_open(const struct setting_list *chains, const struct setting_list *keys,
                      struct error *err)
{
    if (chains->count == 0 || chains->count != keys->count)
        return error_set(err, ERR_INVALID, "--tls-listen needs a --tls-key for each --tls-cert");
    identities = xcalloc(chains->count, sizeof *identities);
    identity_count = chains->count;
    for (size_t i = 0; i < identity_count; i++) {
        identities[i] = (struct identity){ chains->items[i], keys->items[i] };
        if (refresh(&identities[i], err) < 0)
            return -1;
    }
    return 0;
}

void certificates_close(void)
{
    for (size_t i = 0; i < identity_count; i++) {
        pems_release(&identities[i].in_use);
        pems_release(&identities[i].refused);
    }
    free(TAKE(identities));
    identity_count = 0;
}

static bool is_valid_for(const struct pems *pems, const char *name)
{
    gnutls_x509_crt_t leaf;
    if (gnutls_x509_crt_init(&leaf) < 0)
        return false;
    gnutls_datum_t chain = datum_of(&pems->chain);
    bool valid = gnutls_x509_crt_import(leaf, &chain, GNUTLS_X509_FMT_PEM) == 0 &&
                 gnutls_x509_crt_check_hostname(leaf, name);
    gnutls_x509_crt_deinit(leaf);
    return valid;
}

/* Under the lock. */
static const struct pems *choose(gnutls_session_t session)
{
    char name[256];
    size_t len = sizeof name;
    bool has_choice =
        identity_count > 1 && gnutls_server_name_get(session, name, &len, &(unsigned){ 0 }, 0) == 0;
    for (size_t i = 0; i < identity_count; i++) {
        struct error err;
        if (refresh(&identities[i], &err) < 0)
            log_error("%s; keeping the old certificate", err.message);
        if (!has_choice || is_valid_for(&identities[i].in_use, name))
            return &identities[i].in_use;
    }
    return &identities->in_use;
}

static int import_key(const struct pems *pems, gnutls_privkey_t *out)
{
    gnutls_datum_t key = datum_of(&pems->key);
    if (gnutls_privkey_init(out) < 0)
        return -1;
    if (gnutls_privkey_import_x509_raw(*out, &key, GNUTLS_X509_FMT_PEM, NULL, 0) == 0)
        return 0;
    gnutls_privkey_deinit(*out);
    return -1;
}

static int import_chain(const struct pems *pems, gnutls_pcert_st **out, unsigned *count)
{
    gnutls_datum_t chain = datum_of(&pems->chain);
    *count = MAX_CHAIN;
    *out = gnutls_calloc(MAX_CHAIN, sizeof **out);
    if (*out && gnutls_pcert_list_import_x509_raw(*out, count, &chain, GNUTLS_X509_FMT_PEM, 0) >= 0)
        return 0;
    gnutls_free(*out);
    return -1;
}

/* Each session gets a copy of its own, so a renewal frees nothing that is in use. */
int certificates_select(gnutls_session_t session, UNUSED const struct gnutls_cert_retr_st *info,
                        gnutls_pcert_st **chain, unsigned *chain_len, gnutls_ocsp_data_st **ocsp,
                        unsigned *ocsp_len, gnutls_privkey_t *key, unsigned *flags)
{
    *ocsp = NULL;
    *ocsp_len = 0;
    *flags = GNUTLS_CERT_RETR_DEINIT_ALL;

    pthread_mutex_lock(&lock);
    const struct pems *pems = choose(session);
    int result = import_key(pems, key);
    if (result == 0 && (result = import_chain(pems, chain, chain_len)) < 0)
        gnutls_privkey_deinit(*key);
    pthread_mutex_unlock(&lock);
    return result;
}
