find_library(NNG nng REQUIRED)

paddock_library(scheduler LINKS metrics store tls ${NNG} PACKAGES libsodium)
paddock_program(paddock-scheduler scheduler)
