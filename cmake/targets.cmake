# paddock_library(NAME [ROOT dir] [FOLDERS dir...] [LINKS target...] [PACKAGES pkg-config-name...])
#
# A static library of the C files in this folder and in FOLDERS, without main.c. Its users include
# its headers from ROOT, by default this folder. If tests/unit/NAME exists, the files there become
# the test program unit-NAME.
function(paddock_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ROOT" "FOLDERS;LINKS;PACKAGES")
  list(TRANSFORM arg_FOLDERS APPEND "/*.c")
  file(GLOB sources CONFIGURE_DEPENDS *.c ${arg_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  get_filename_component(root "./${arg_ROOT}" ABSOLUTE)

  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
  if(arg_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED QUIET IMPORTED_TARGET GLOBAL ${arg_PACKAGES})
    target_link_libraries(${name} PUBLIC PkgConfig::${name}_packages)
  endif()
  paddock_unit_tests(${name})
endfunction()

# paddock_embed(TARGET SYMBOL FILE): compiles the text file in, as `const char SYMBOL[]`.
function(paddock_embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(CONFIGURE OUTPUT ${symbol}.c @ONLY CONTENT
       "extern const char @symbol@[];\nconst char @symbol@[] = { @bytes@ 0 };\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
endfunction()

# paddock_program(NAME LIBRARY): build/bin/NAME, from this folder's main.c.
function(paddock_program name library)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

# The tests find the programs under the macro PADDOCK_BIN_DIR.
function(paddock_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${name}/*.c)
  if(NOT PADDOCK_TESTS OR NOT sources)
    return()
  endif()
  pkg_check_modules(criterion REQUIRED QUIET IMPORTED_TARGET criterion)
  add_executable(unit-${name} ${sources})
  target_link_libraries(unit-${name} PRIVATE ${name} PkgConfig::criterion)
  target_compile_definitions(unit-${name} PRIVATE PADDOCK_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
  target_compile_options(unit-${name} PRIVATE -Wno-missing-prototypes -Wno-format-nonliteral)
  set_target_properties(unit-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  # Criterion finds its tests in sections that nothing refers to.
  target_link_options(unit-${name} PRIVATE LINKER:--no-gc-sections)
  add_test(NAME ${name} COMMAND unit-${name})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Tested: 0 ")
endfunction()
