find_package(nng CONFIG REQUIRED)

paddock_library(node
  FOLDERS agent artifact build depot disk gpu instance process relay runtime runtime/microvm
  LINKS blob metrics tls net wire nng::nng ${CMAKE_DL_LIBS}
  PACKAGES jansson libcurl libsodium yaml-0.1)
paddock_program(paddock-node node)
# It starts these from its own folder.
add_dependencies(paddock-node paddock-boot paddock-egress paddock-guest paddock-step)
if(TARGET unit-node)
  target_compile_definitions(unit-node PRIVATE PADDOCK_FIXTURES_DIR="${PROJECT_SOURCE_DIR}/tests/fixtures")
endif()
