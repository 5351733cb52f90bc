# The Debian package, which ops/package makes.

set(run_list ${PROJECT_SOURCE_DIR}/ops/packages/run.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${run_list})
file(READ ${run_list} needed)
string(REGEX REPLACE "#[^\n]*" "" needed "${needed}")
string(REGEX MATCHALL "[^ \n]+" needed "${needed}")
# Only `paddock up` runs a Postgres of its own.
list(REMOVE_ITEM needed postgresql)
list(JOIN needed ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS postgresql)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_PACKAGE_CONTACT "The Paddock project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "self-hosted sandbox cloud for AI agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Gives agents over MCP, programs that use the E2B SDKs and people at a terminal
isolated Linux machines: microVMs, gVisor sandboxes or containers.")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS ${CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS})
set(CPACK_STRIP_FILES ON)
include(CPack)
