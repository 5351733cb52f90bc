# What `cmake --install` and the Debian package hold. docs/install.md lists it.

set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(ops ${PROJECT_SOURCE_DIR}/ops)

function(paddock_install_man program section)
  if(CMAKE_CROSSCOMPILING OR PADDOCK_SANITIZE)
    return() # the page comes from running the program
  endif()
  set(page ${PROJECT_BINARY_DIR}/${program}.${section}.gz)
  add_custom_command(OUTPUT ${page} DEPENDS ${program} ${ops}/make-man VERBATIM
                     COMMAND ${ops}/make-man $<TARGET_FILE:${program}> ${section} ${page})
  add_custom_target(${program}-man ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION share/man/man${section})
endfunction()

# paddock_install_tree(FROM TO PATTERN...): modes follow from what a file is, not from a umask.
function(paddock_install_tree from to)
  list(TRANSFORM ARGN PREPEND ${from}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files RELATIVE ${from} CONFIGURE_DEPENDS ${patterns})
  list(FILTER files EXCLUDE REGEX "(^|/)(__pycache__/|node_modules/|relock$)")
  foreach(file IN LISTS files)
    file(READ ${from}/${file} start LIMIT 2 HEX)
    cmake_path(GET file PARENT_PATH folder)
    if(start STREQUAL "2321") # "#!"
      install(PROGRAMS ${from}/${file} DESTINATION ${to}/${folder})
    else()
      install(FILES ${from}/${file} DESTINATION ${to}/${folder})
    endif()
  endforeach()
endfunction()

paddock_install_man(paddock 1)
install(FILES ${ops}/completions/paddock.bash RENAME paddock
        DESTINATION share/bash-completion/completions)
install(FILES ${ops}/completions/paddock.fish DESTINATION share/fish/vendor_completions.d)
# The prefix is known only while installing, and Debian's zsh has a folder of its own below /usr.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set(folder vendor-completions)
  endif()
  file(INSTALL \"${ops}/completions/_paddock\" TYPE FILE
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/share/zsh/\${folder}\")")

if(PADDOCK_CLIENT_ONLY)
  install(TARGETS paddock DESTINATION bin)
  return()
endif()

# Programs find each other in their own folder, and the scripts in ../ops: also in the build folder.
set(home lib/paddock)
if(NOT EXISTS ${PROJECT_BINARY_DIR}/ops)
  file(CREATE_LINK ${ops} ${PROJECT_BINARY_DIR}/ops SYMBOLIC)
endif()
set(services paddock-api paddock-scheduler paddock-node)
set(programs paddock ${services} paddock-boot paddock-egress paddock-guest paddock-step)
add_custom_target(programs DEPENDS ${programs}) # all that ops/up needs
install(TARGETS ${programs} DESTINATION ${home}/bin)
paddock_install_tree(${ops} ${home}/ops templates/*)
install(PROGRAMS ${ops}/prepare ${ops}/fetch-runsc ${ops}/fetch-microvm DESTINATION ${home}/ops)
install(FILES ${ops}/lib/common.sh ${ops}/lib/chroot.sh DESTINATION ${home}/ops/lib)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(program IN ITEMS paddock ${services})
  file(CREATE_LINK ../${home}/bin/${program} ${PROJECT_BINARY_DIR}/links/${program} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${program} DESTINATION bin)
endforeach()
foreach(program IN LISTS services)
  paddock_install_man(${program} 8)
endforeach()

paddock_install_tree(${ops}/systemd lib/systemd/system *.service)
paddock_install_tree(${ops} share/paddock kubernetes/* monitoring/* plugin/*)
install(FILES README.md DESTINATION share/doc/paddock)
paddock_install_tree(${PROJECT_SOURCE_DIR} share/doc/paddock docs/*)
