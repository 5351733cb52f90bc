find_package(nng CONFIG REQUIRED)

paddock_library(node
  FOLDERS agent artifact build depot disk instance process relay runtime runtime/microvm
  LINKS blob tls net wire nng::nng
  PACKAGES jansson libcurl libsodium)
paddock_program(paddock-node node)
# It starts these from its own folder.
add_dependencies(paddock-node paddock-boot paddock-egress paddock-guest paddock-step)
