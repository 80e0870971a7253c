#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// Swift sees neither function-like macros nor variadic functions.

static inline EVP_PKEY *eightway_p256_generate(void) { return EVP_EC_gen("P-256"); }

static inline EVP_PKEY *eightway_p256_from_point(const unsigned char *point, size_t length) {
  OSSL_PARAM params[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *)"P-256", 0),
      OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)point, length),
      OSSL_PARAM_construct_end()};
  EVP_PKEY *key = NULL;
  EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
  if (context && EVP_PKEY_fromdata_init(context) == 1)
    EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params);
  EVP_PKEY_CTX_free(context);
  return key;
}

static inline long eightway_ctx_set_min_version(SSL_CTX *context, int version) {
  return SSL_CTX_set_min_proto_version(context, version);
}

static inline long eightway_ctx_set_groups(SSL_CTX *context, const char *groups) {
  return SSL_CTX_set1_groups_list(context, groups);
}

static inline void eightway_ctx_release_idle_buffers(SSL_CTX *context) {
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
}

static inline long eightway_ctx_add_chain_cert(SSL_CTX *context, X509 *certificate) {
  return SSL_CTX_add1_chain_cert(context, certificate);
}

static inline void eightway_bio_set_wants_read(BIO *bio, int wants) {
  BIO_clear_retry_flags(bio);
  if (wants) BIO_set_retry_read(bio);
}

static inline void eightway_keep_buffers(SSL *ssl, int keeps) {
  if (keeps) SSL_clear_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
  else SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
}

static inline void eightway_set_datagram_size(SSL *ssl, long size) {
  SSL_set_options(ssl, SSL_OP_NO_QUERY_MTU | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_set_mtu(ssl, size);
}

static inline void eightway_ctx_forget_sessions(SSL_CTX *context) {
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
}

static inline void eightway_ask_for_site(SSL *ssl, const char *name) {
  SSL_set_tlsext_host_name(ssl, name);
}

static inline long eightway_dtls_resend(SSL *ssl) { return DTLSv1_handle_timeout(ssl); }

// Takes the first certificate off a stack, or returns NULL.
static inline X509 *eightway_chain_shift(STACK_OF(X509) *chain) { return sk_X509_shift(chain); }
static inline void eightway_chain_free(STACK_OF(X509) *chain) { sk_X509_free(chain); }

static inline int eightway_names_count(GENERAL_NAMES *names) { return sk_GENERAL_NAME_num(names); }

static inline GENERAL_NAME *eightway_names_at(GENERAL_NAMES *names, int index) {
  return sk_GENERAL_NAME_value(names, index);
}

static inline int eightway_chain_verify(X509_STORE *roots, X509 *const *chain, int count) {
  STACK_OF(X509) *others = sk_X509_new_null();
  for (int i = 1; i < count; i++) sk_X509_push(others, chain[i]);
  X509_STORE_CTX *context = X509_STORE_CTX_new();
  int is_valid = context && X509_STORE_CTX_init(context, roots, chain[0], others) == 1 &&
                 X509_verify_cert(context) == 1;
  X509_STORE_CTX_free(context);
  sk_X509_free(others);
  return is_valid;
}

static inline int eightway_take_identity(SSL *ssl, SSL_CTX *from) {
  STACK_OF(X509) *chain = NULL;
  SSL_CTX_get0_chain_certs(from, &chain);
  return SSL_use_cert_and_key(ssl, SSL_CTX_get0_certificate(from), SSL_CTX_get0_privatekey(from), chain, 1);
}
