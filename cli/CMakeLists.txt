# Everything that needs Linux or root is in up/. Every other folder is part of the client.
file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*.c)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
set(links base ${CMAKE_DL_LIBS})
if(PADDOCK_CLIENT_ONLY)
  list(REMOVE_ITEM folders up)
  add_compile_definitions(PADDOCK_CLIENT_ONLY)
else()
  list(APPEND links tls)
endif()

paddock_library(cli FOLDERS ${folders} LINKS ${links} PACKAGES libcurl jansson)
paddock_embed(cli manifest_script bundle/manifest.sh)
paddock_embed(cli survey_script ${PROJECT_SOURCE_DIR}/common/policy/survey.sh)
paddock_program(paddock cli)

# Our reading and writing of tar is tested against libarchive's.
if(TARGET unit-cli)
  pkg_check_modules(libarchive REQUIRED QUIET IMPORTED_TARGET libarchive)
  target_link_libraries(unit-cli PRIVATE PkgConfig::libarchive)
endif()
