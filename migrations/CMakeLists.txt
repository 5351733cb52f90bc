# Compiles NNNN_name.sql into the table of migrations.h, in the order of the numbers.
file(GLOB scripts CONFIGURE_DEPENDS *.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})

foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE "^0*([0-9]+)_.*" "\\1" version ${name})
  file(READ ${script} sql HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" sql ${sql})
  string(APPEND rows "    { ${version}, \"${name}\", \"${sql}\" },\n")
endforeach()

file(CONFIGURE OUTPUT migrations.c @ONLY CONTENT [[
#include "migrations.h"

const struct migration migrations[] = {
@rows@    { 0 },
};
]])

add_library(migrations STATIC ${CMAKE_CURRENT_BINARY_DIR}/migrations.c)
target_include_directories(migrations PUBLIC .)
