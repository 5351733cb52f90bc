cmake_minimum_required(VERSION 3.25)
project(paddock VERSION 0.1.0 LANGUAGES C)

set(PADDOCK_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")
option(PADDOCK_TESTS "Build the unit tests, which need Criterion" ON)
option(PADDOCK_CLIENT_ONLY "Build only the client verbs of paddock, for any Unix" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/flags.cmake)
include(cmake/targets.cmake)

if(PADDOCK_CLIENT_ONLY)
  set(PADDOCK_TESTS OFF)
  add_subdirectory(common/base)
  add_subdirectory(cli)
  include(cmake/install.cmake)
  return()
endif()

if(PADDOCK_TESTS)
  enable_testing()
endif()

foreach(folder IN ITEMS proto common/base common/metrics common/tls common/wire common/blob common/policy migrations common/store
                        api scheduler node/net node node/boot node/egress node/guest node/step cli)
  add_subdirectory(${folder})
endforeach()

if(PADDOCK_TESTS)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/probe)
  add_subdirectory(tests/sanitizer)
  add_subdirectory(tests/threads)
endif()

include(cmake/install.cmake)
include(cmake/package.cmake)
