# Compiles the files of web/ into the table of assets.h.
file(GLOB_RECURSE files CONFIGURE_DEPENDS web/*.html web/*.js web/*.css web/*.svg)

add_custom_command(
  OUTPUT assets.c
  COMMAND ${CMAKE_COMMAND} -D "FILES=${files}" -D ROOT=${CMAKE_CURRENT_SOURCE_DIR}/web
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${files} embed.cmake
  VERBATIM)

add_library(dashboard_assets STATIC ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
target_include_directories(dashboard_assets PRIVATE .)
target_link_libraries(dashboard_assets PRIVATE base)
